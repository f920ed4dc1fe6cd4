"""Enhanced MR with nothing but the standard's attributes: the whole scan in one file."""

from collections.abc import Iterator

from pydicom import Dataset

from pcflow.simulation.dicom.export import Export, item, rescaling


def enhanced(export: Export) -> Iterator[Dataset]:
    venc_cm_s = export.scan.venc_cm_s
    unit = item(CodeValue="cm/s", CodingSchemeDesignator="UCUM", CodeMeaning="cm/s")
    mapping = item(
        RealWorldValueSlope=venc_cm_s / 2048,
        RealWorldValueIntercept=-venc_cm_s,
        MeasurementUnitsCodeSequence=[unit],
    )
    cines = [(export.magnitude, export.groups("FLOW_ENCODED"))]
    for component in export.components:
        # The rescaling is for display only; the real-world mapping starts from stored values.
        groups = export.groups("VELOCITY", component, **rescaling(0.5, -1024, "US"))
        groups.RealWorldValueMappingSequence = [mapping]
        cines.append((export.phase(component.velocity_cm_s), groups))
    yield export.enhanced(export.number, *cines, Manufacturer="PCFlow")
