"""Each scanner's rules. A vendor is a function from one image's header to its `Content`.

It returns None for an image that can be no part of a flow scan, such as a complex difference.
"""

import re
from collections.abc import Callable
from functools import lru_cache

from pcflow.reading.dicom.content import Content
from pcflow.reading.dicom.header import Header
from pcflow.reading.dicom.plane import Plane
from pcflow.reading.dicom.vendors import canon, ge, philips, siemens, standard, united_imaging

Rules = Callable[[Header, Plane], Content | None]

# The name that results show: a pattern for Manufacturer, and the rules.
VENDORS: dict[str, tuple[str, Rules]] = {
    "Siemens": (r"siemens", siemens.describe),
    "Philips": (r"philips", philips.describe),
    "GE": (r"^ge(\b|_|ms|hc)|general electric", ge.describe),
    "United Imaging": (r"^uih|united.?imaging", united_imaging.describe),
    "Canon": (r"^canon|^toshiba", canon.describe),
}


@lru_cache(maxsize=64)
def vendor_of(manufacturer: str) -> tuple[str, Rules]:
    """The vendor's name and rules; for any other maker, those of the DICOM standard alone."""
    for name, (pattern, rules) in VENDORS.items():
        if re.search(pattern, manufacturer, re.IGNORECASE):
            return name, rules
    return manufacturer, standard.describe
