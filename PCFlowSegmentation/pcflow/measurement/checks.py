"""What should make a user look twice at a scan or a vessel."""

from pcflow.measurement.flow import Flow
from pcflow.values import Contours, QualityWarning, Scan, WarningCode


def check_scan(scan: Scan) -> list[QualityWarning]:
    """Warnings about the scan's timing."""
    if scan.frame_count < 15:
        return [QualityWarning(WarningCode.FEW_FRAMES, "There are few frames: check the curve.")]
    return []


def check_vessel(scan: Scan, name: str, contours: Contours, flow: Flow) -> list[QualityWarning]:
    """Warnings about one measured vessel."""
    if flow.min_area_mm2 < 12 * scan.pixel_area_mm2:
        return [QualityWarning(WarningCode.LOW_RESOLUTION, "The vessel is under 4 pixels across.")]
    return []
