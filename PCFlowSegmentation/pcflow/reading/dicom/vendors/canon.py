"""Canon and Toshiba: a private factor scales their pixels, by a formula that is not public."""

from dataclasses import replace

from pcflow.reading.dicom.content import Content
from pcflow.reading.dicom.header import Header
from pcflow.reading.dicom.plane import Plane
from pcflow.reading.dicom.vendors import standard


def describe(image: Header, plane: Plane) -> Content | None:
    """The standard's rules, but only a real-world value mapping is trusted for the scale."""
    content = standard.describe(image, plane)
    if content is None:
        return None
    scale = standard.stated_scale(image) if image.items("RealWorldValueMappingSequence") else None
    encoding = replace(content.encoding, scale=scale, doubts=(standard.unconfirmed("Canon"),))
    return content._replace(encoding=encoding)
