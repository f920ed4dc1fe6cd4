"""What the DICOM standard says about flow images (PS3.3 C.8.13), which the vendors build on."""

import math

from pcflow.reading.dicom.content import Content, Encoding, Role, Scale, Unit, agreed_venc
from pcflow.reading.dicom.header import Header
from pcflow.reading.dicom.plane import Plane
from pcflow.values.placement import Vector

_CM_S_PER_UNIT = {"cm/s": 1.0, "cm/sec": 1.0, "cm_s": 1.0, "mm/s": 0.1, "m/s": 100.0}
_FLOW_TYPES = {"VELOCITY", "FLOW_ENCODED"}
_PHASE_TYPES = {"P", "PHASE", "PHASE MAP", "VELOCITY", "VELOCITY MAP"}


def describe(image: Header, plane: Plane) -> Content | None:
    """Enhanced MR from any maker; of a classic image, whatever it states in the same terms."""
    kind = set(image.codes("FrameType" if is_enhanced(image) else "ImageType"))
    venc_cm_s = stated_venc(image)
    is_flow = bool(venc_cm_s or kind & _FLOW_TYPES or image.text("PhaseContrast") == "YES")
    component = image.text("ComplexImageComponent")
    retrospective = is_retrospective(image)
    if component == "MAGNITUDE" or kind & {"M", "MAGNITUDE"}:
        shows_flow = bool(kind & {*_FLOW_TYPES, "ANGIO"})
        return Content(Role.MAGNITUDE, may_not_be_anatomy=shows_flow)
    if component == "PHASE" or kind & _PHASE_TYPES or (is_flow and rescale(image)[1] < 0):
        role = Role.VELOCITY if is_flow else Role.PHASE
    elif component in ("REAL", "IMAGINARY") or "MAG" in kind:
        return None
    elif is_flow:
        role = Role.EITHER
    else:
        return Content(Role.MAGNITUDE, may_not_be_anatomy=True)
    scale = stated_scale(image, venc_cm_s)
    encoding = Encoding(venc_cm_s=venc_cm_s, scale=scale, direction=stated_direction(image))
    return Content(role, encoding, retrospective)


def is_enhanced(image: Header) -> bool:
    return image.fallback is not None


def is_retrospective(image: Header) -> bool:
    return image.text("CardiacSynchronizationTechnique") == "RETROSPECTIVE"


def rescale(image: Header) -> tuple[float, float]:
    """RescaleSlope and RescaleIntercept; (1, 0) unless both are there."""
    slope, intercept = image.number("RescaleSlope"), image.number("RescaleIntercept")
    return (slope, intercept) if slope and intercept is not None else (1.0, 0.0)


def is_signed(image: Header) -> bool:
    return image.integer("PixelRepresentation") == 1


def is_centred(image: Header, slope: float, intercept: float) -> bool:
    """Whether the stored range maps on to values round zero, as a phase image's must."""
    if is_signed(image):
        return abs(intercept) <= abs(slope)
    # Files often declare 16 bits and use 12.
    middles = (2 ** (min(bits, 32) - 1) for bits in (image.integer("BitsStored") or 16, 12))
    return any(abs(middle * slope + intercept) < 0.01 * abs(intercept) for middle in middles)


def stated_venc(image: Header) -> float | None:
    keyword = "VelocityEncodingMaximumValue"
    venc = image.number(keyword) or image.item("MRVelocityEncodingSequence").number(keyword)
    return agreed_venc(abs(venc or 0))


def stated_direction(image: Header) -> Vector | None:
    keyword = "VelocityEncodingDirection"
    cosines = image.numbers(keyword) or image.item("MRVelocityEncodingSequence").numbers(keyword)
    return unit_vector(cosines)


def unit_vector(cosines: tuple[float, ...]) -> Vector | None:
    length = math.hypot(*cosines)
    if len(cosines) != 3 or length < 0.5:
        return None
    return cosines[0] / length, cosines[1] / length, cosines[2] / length


def rescale_unit_cm_s(image: Header) -> float | None:
    """The speed, in cm/s, that RescaleType names as the unit of rescaled values."""
    return _CM_S_PER_UNIT.get(image.text("RescaleType").lower())


def stated_scale(image: Header, venc_cm_s: float | None) -> Scale | None:
    """The real-world mapping, else the rescaling, if it names a speed or spans just the VENC."""
    mappings = []
    for mapping in image.items("RealWorldValueMappingSequence"):
        slope = mapping.number("RealWorldValueSlope")
        intercept = mapping.number("RealWorldValueIntercept")
        unit = mapping.item("MeasurementUnitsCodeSequence").text("CodeValue").lower()
        if slope and intercept is not None:
            mappings.append((slope, intercept, _CM_S_PER_UNIT.get(unit)))
    if image.number("RescaleSlope") and image.number("RescaleIntercept") is not None:
        mappings.append((*rescale(image), rescale_unit_cm_s(image)))
    for slope, intercept, cm_s in mappings:
        if cm_s and (intercept * slope < 0 or is_signed(image)):
            return Scale(slope * cm_s, intercept * cm_s, Unit.CM_S)
    for slope, intercept, _ in mappings:
        spans_venc = venc_cm_s and math.isclose(-intercept, venc_cm_s, rel_tol=0.01)
        if spans_venc and is_centred(image, slope, intercept):
            return Scale(slope, intercept, Unit.CM_S)
    return None
