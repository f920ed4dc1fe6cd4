"""Enhanced MR with nothing but the standard's attributes: the whole scan in one file."""

from collections.abc import Iterator

import numpy as np
from pydicom import Dataset

from pcflow.simulation.dicom.export import Export, item, rescaling, twelve_bits


def enhanced(export: Export) -> Iterator[Dataset]:
    venc_cm_s = export.scan.venc_cm_s
    cines, groups = [export.magnitude], export.frame_groups("FLOW_ENCODED")
    for component in export.components:
        cines.append(twelve_bits(2048 + component.velocity_cm_s * (2048 / venc_cm_s)))
        # The rescaling is for display only; the real-world mapping starts from stored values.
        for group in export.frame_groups("VELOCITY", component, **rescaling(0.5, -1024, "US")):
            unit = item(CodeValue="cm/s", CodingSchemeDesignator="UCUM", CodeMeaning="cm/s")
            mapping = item(
                RealWorldValueSlope=venc_cm_s / 2048,
                RealWorldValueIntercept=-venc_cm_s,
                MeasurementUnitsCodeSequence=[unit],
            )
            group.RealWorldValueMappingSequence = [mapping]
            groups.append(group)
    yield export.enhanced(np.concatenate(cines), groups, export.number, Manufacturer="PCFlow")
