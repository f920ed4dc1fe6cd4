"""United Imaging: rescaled values are cm/s, unless they name another unit."""

import re

from pcflow.reading.dicom.content import Content, Encoding, Role, Scale, Unit
from pcflow.reading.dicom.header import Header
from pcflow.reading.dicom.plane import Plane
from pcflow.reading.dicom.vendors import standard
from pcflow.values.placement import Vector

_VENC = re.compile(r"VENC[\s_=:]*(\d+(?:\.\d+)?)", re.IGNORECASE)


def describe(image: Header, plane: Plane) -> Content | None:
    description = image.text("SeriesDescription")
    words = set(re.findall("[A-Z]+", description.upper()))
    kind = image.codes("FrameType" if standard.is_enhanced(image) else "ImageType")
    if "MRA" in words or "MRA" in kind:
        return None
    named = _VENC.search(description)
    stated = standard.stated_venc(image)
    direction = standard.stated_direction(image) or _gradient_axis(words, image, plane)
    slope, intercept = standard.rescale_to_cm_s(image)
    is_magnitude = "M" in kind or image.text("ComplexImageComponent") == "MAGNITUDE"
    is_signed_phase = standard.is_signed(image) and not is_magnitude and (direction or "P" in kind)
    if intercept >= 0 and not is_signed_phase and "P" not in kind:
        return Content(Role.MAGNITUDE, anatomy_rank=int(not is_magnitude))
    if not (stated or named or "fq" in image.text("SequenceName").lower()):
        return None
    is_speed = image.number("RescaleSlope") and standard.holds_both_signs(image, slope, intercept)
    encoding = Encoding(
        venc_cm_s=stated or standard.agreed_venc(float(named[1]) if named else None),
        scale=Scale(slope, intercept, Unit.CM_S) if is_speed else None,
        direction=direction,
        doubts=(standard.unconfirmed("United Imaging"),),
    )
    return Content(Role.VELOCITY, encoding, standard.is_retrospective(image))


def _gradient_axis(words: set[str], image: Header, plane: Plane) -> Vector | None:
    """The slice-select, readout or phase-encoding axis that the description names."""
    if "SS" in words:
        return plane.rising_normal
    if not words & {"RO", "PE"}:
        return None
    phase_along_x = image.text("InPlanePhaseEncodingDirection") == "ROW"
    along_x = phase_along_x == ("PE" in words)
    return standard.unit_vector(plane.orientation[:3] if along_x else plane.orientation[3:])
