"""Where an image lies, as its header gives it."""

import math
from typing import NamedTuple

from pcflow.reading.dicom.header import Header
from pcflow.values import PCFlowError, Placement
from pcflow.values.placement import Vector, as_vector

SAME_POSITION_MM = 0.2
SPACING_RANGE_MM = (0.005, 50.0)


class Plane(NamedTuple):
    shape: tuple[int, int]
    spacing_mm: tuple[float, ...]
    position_mm: tuple[float, ...]
    orientation: tuple[float, ...]

    def is_parallel(self, other: "Plane") -> bool:
        """Whether only the position may differ, allowing for rounding."""
        return (
            self.shape == other.shape
            and math.dist(self.spacing_mm, other.spacing_mm) < 1e-3 * self.spacing_mm[0]
            and math.dist(self.orientation, other.orientation) < 3e-3
        )

    def coincides(self, other: "Plane") -> bool:
        is_near = math.dist(self.position_mm, other.position_mm) < SAME_POSITION_MM
        return is_near and self.is_parallel(other)

    @property
    def normal(self) -> Vector:
        ax, ay, az, bx, by, bz = self.orientation
        return ay * bz - az * by, az * bx - ax * bz, ax * by - ay * bx

    @property
    def rising_normal(self) -> Vector:
        """The normal, turned so that it points mostly to the left, the back or the head."""
        x, y, z = normal = self.normal
        return normal if max(normal, key=abs) > 0 else (-x, -y, -z)

    def placement(self, thickness_mm: float | None) -> Placement:
        return Placement(
            as_vector(self.position_mm, "ImagePositionPatient"),
            as_vector(self.orientation[:3], "ImageOrientationPatient"),
            as_vector(self.orientation[3:], "ImageOrientationPatient"),
            thickness_mm if thickness_mm and thickness_mm > 0 else Placement.thickness_mm,
        )


def read_plane(image: Header) -> Plane:
    """The error is a phrase, such as "has no usable PixelSpacing"."""
    rows, columns = image.integer("Rows"), image.integer("Columns")
    spacing_mm = image.numbers("PixelSpacing")
    position_mm = image.numbers("ImagePositionPatient")
    orientation = image.numbers("ImageOrientationPatient")
    low, high = SPACING_RANGE_MM
    if not rows or not columns or min(rows, columns) < 0:
        lacking = "Rows and Columns"
    elif len(spacing_mm) != 2 or not low <= min(spacing_mm) <= max(spacing_mm) <= high:
        lacking = "PixelSpacing"
    elif len(position_mm) != 3:
        lacking = "ImagePositionPatient"
    elif len(orientation) != 6 or abs(math.hypot(*orientation) - math.sqrt(2)) > 0.01:
        lacking = "ImageOrientationPatient"
    else:
        return Plane((rows, columns), spacing_mm, position_mm, orientation)
    raise PCFlowError(f"has no usable {lacking}")


def acquired_resolution_mm(image: Header, plane: Plane) -> tuple[float, float] | None:
    """The acquired pixel size, (between rows, between columns), where the header gives it."""
    matrix = image.numbers("AcquisitionMatrix")
    if len(matrix) == 4:
        frequency_rows, frequency_columns, phase_rows, phase_columns = matrix
        counts = frequency_columns or phase_columns, frequency_rows or phase_rows
    else:
        frequency = image.number("MRAcquisitionFrequencyEncodingSteps") or 0
        phase = image.number("MRAcquisitionPhaseEncodingStepsInPlane") or 0
        along_rows = image.text("InPlanePhaseEncodingDirection") == "ROW"
        counts = (frequency, phase) if along_rows else (phase, frequency)
    if min(counts) <= 0:
        return None
    between_rows, between_columns = (
        spacing * max(1.0, stored / count)
        for spacing, stored, count in zip(plane.spacing_mm, plane.shape, counts, strict=True)
    )
    return between_rows, between_columns
