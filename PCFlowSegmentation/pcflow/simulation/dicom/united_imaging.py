"""United Imaging: a magnitude series, and a series in cm/s for each encoding."""

from collections.abc import Iterator

from pydicom import Dataset

from pcflow.simulation.dicom.export import Export, rescaling, twelve_bits


def classic(export: Export) -> Iterator[Dataset]:
    venc_cm_s = export.scan.venc_cm_s
    shared = {
        "Manufacturer": "UIH",
        "SequenceName": "gre_fq",
        "NominalInterval": round(export.scan.rr_ms),
    }
    image_type = ["ORIGINAL", "PRIMARY", "M", "ND"]
    yield from export.classic(
        export.magnitude, export.number - 1, 1, ImageType=image_type, **shared
    )
    for number, component in enumerate(export.components, export.number):
        yield from export.classic(
            twelve_bits(2048 + component.velocity_cm_s * (2048 / venc_cm_s)),
            number,
            1,
            ImageType=["ORIGINAL", "PRIMARY", "P", "ND"],
            VelocityEncodingMaximumValue=venc_cm_s,
            VelocityEncodingDirection=component.direction,
            **rescaling(venc_cm_s / 2048, -venc_cm_s, "US"),
            **shared,
        )
