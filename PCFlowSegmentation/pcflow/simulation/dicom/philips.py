"""Philips: a series for each encoding, holding its velocity and both kinds of magnitude."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from pydicom import Dataset

from pcflow.simulation.dicom.export import (
    Component,
    Export,
    Stored,
    add_private,
    item,
    rescaling,
    twelve_bits,
)

_MAKER = "Philips Medical Systems"


class _Cine(NamedTuple):
    image_type: list[str]
    frame_type: str
    images: Stored
    rescale: dict[str, Any]


def _cines(export: Export, component: Component, milliradians: bool) -> list[_Cine]:
    venc_cm_s = export.scan.venc_cm_s
    at_venc, unit = (3142, "mrad") if milliradians else (venc_cm_s, "cm/s")
    phase = twelve_bits((component.velocity_cm_s / venc_cm_s + 1) * (4095 / 2))
    plain = rescaling(1, 0, "normalized")
    start = ["ORIGINAL", "PRIMARY"]
    return [
        _Cine([*start, "M_FFE", "M", "FFE"], "T1", export.magnitude, plain),
        _Cine([*start, "M_PCA", "M", "PCA"], "FLOW_ENCODED", export.complex_difference, plain),
        _Cine(
            [*start, "VELOCITY MAP", "P", "PCA"],
            "VELOCITY",
            phase,
            rescaling(2 * at_venc / 4095, -at_venc, unit),
        ),
    ]


def _add_protocol(dataset: Dataset, export: Export, component: Component) -> None:
    vencs = [export.scan.venc_cm_s * (axis == component.axis) for axis in range(3)]
    gating = "RETRO" if export.is_retrospective else "TRIGGERED"
    add_private(
        dataset, 0x2001, "Philips Imaging DD 001", (0x10, "CS", gating), (0x1A, "FL", vencs)
    )
    # The "floating point" scale, which must not be used.
    add_private(dataset, 0x2005, "Philips MR Imaging DD 001", (0x0E, "FL", 651.74))


def _add_frame_item(dataset: Dataset, **attributes: Any) -> None:
    add_private(dataset, 0x2005, "Philips MR Imaging DD 005", (0x0F, "SQ", [item(**attributes)]))


def classic(export: Export, *, milliradians: bool = False) -> Iterator[Dataset]:
    for number, component in enumerate(export.components, export.number):
        for index, cine in enumerate(_cines(export, component, milliradians)):
            for dataset in export.classic(
                cine.images,
                number,
                1 + index * export.scan.frame_count,
                Manufacturer=_MAKER,
                ImageType=cine.image_type,
                AcquisitionNumber=number,
                HeartRate=round(export.scan.heart_rate_bpm),
                **cine.rescale,
            ):
                _add_protocol(dataset, export, component)
                _add_frame_item(
                    dataset,
                    CardiacSynchronizationTechnique=export.gating,
                    VelocityEncodingDirection=component.direction,
                )
                yield dataset


def enhanced(export: Export) -> Iterator[Dataset]:
    for number, component in enumerate(export.components, export.number):
        cines = _cines(export, component, milliradians=False)
        groups = []
        for cine in cines:
            encoded = component if cine.frame_type == "VELOCITY" else None
            rescale = cine.rescale | {"RescaleType": "US"}
            for group in export.frame_groups(cine.frame_type, encoded, **rescale):
                _add_frame_item(group, ImageType=cine.image_type, **cine.rescale)
                groups.append(group)
        images = np.concatenate([cine.images for cine in cines])
        dataset = export.enhanced(images, groups, number, Manufacturer=_MAKER)
        _add_protocol(dataset, export, component)
        yield dataset
