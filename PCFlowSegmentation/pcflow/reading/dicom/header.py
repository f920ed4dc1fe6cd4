"""A DICOM header whose values are decoded only when asked for.

Why not pydicom: a 4D flow scan has some 20,000 files. In that many with a real Siemens header,
reading what pairing needs took 1.2 s of CPU time this way, and 15 s through `dcmread` with
`specific_tags` and `stop_before_pixels`. This also tells exactly where a file was cut short.
"""

import math
import struct
import warnings
import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import IO, Any, NamedTuple

from pcflow.reading.limits import MAX_HEADER_BYTES

UNDEFINED_LENGTH = 0xFFFFFFFF
BIG_ENDIAN = "1.2.840.10008.1.2.2"
DEFLATED = "1.2.840.10008.1.2.1.99"

_FIRST_READ_BYTES = 2**15
_MAX_DEPTH = 32
_PIXEL_DATA = 0x7FE00010
_ITEM, _ITEM_END, _SEQUENCE_END = 0xFFFEE000, 0xFFFEE00D, 0xFFFEE0DD
_LONG_VRS = frozenset(b"OB OD OF OL OV OW SQ SV UC UN UR UT UV".split())
_SHORT_VRS = frozenset(b"AE AS AT CS DA DS DT FD FL IS LO LT PN SH SL SS ST TM UI UL US".split())
_BINARY_CODES = {b"US": "H", b"SS": "h", b"UL": "I", b"SL": "i", b"FL": "f", b"FD": "d"}
# For each byte order: an explicit element's start, an implicit one's, and a long length.
_UNPACKERS = {
    order: tuple(struct.Struct(order + form).unpack_from for form in ("HH2sH", "HHI", "I"))
    for order in "<>"
}


class Private(NamedTuple):
    """A private element, (group, xx`element`) in the block of `creator`, in any letter case.

    `vr` is how to read it if the file does not say.
    """

    group: int
    creator: bytes
    element: int
    vr: bytes


Key = str | Private
# The VR, empty if implicit; then the bytes, or the items of a sequence of undefined length.
Element = tuple[bytes, "bytes | list[Header]"]


@cache
def dictionary() -> dict[str, tuple[int, bytes]]:
    """Tag and VR by keyword: pydicom's table, without the import that outlasts loading a scan."""
    package: Any = find_spec("pydicom")
    spec: Any = PathFinder.find_spec("_dicom_dict", package.submodule_search_locations)
    spec.loader.exec_module(table := module_from_spec(spec))
    return {row[4]: (tag, row[0].encode()) for tag, row in table.DicomDictionary.items()}


class MalformedError(Exception):
    """The bytes are not the DICOM that they claim to be. Its text is a phrase about the file."""

    def __init__(self, phrase: str = "has a damaged header") -> None:
        super().__init__(phrase)


class Header:
    """Elements by keyword or `Private`. A value that is absent, empty or garbled reads as absent.

    What is not among the elements is looked up in `fallback`.
    """

    __slots__ = ("elements", "fallback", "order")

    def __init__(self, order: str = "<", fallback: "Header | None" = None) -> None:
        self.elements: dict[int, Element] = {}
        self.order = order
        self.fallback = fallback

    def _element(self, key: Key) -> Element | None:
        tag, usual_vr = dictionary()[key] if isinstance(key, str) else (self._tag_of(key), key.vr)
        element = self.elements.get(tag)
        if element is None:
            return self.fallback._element(key) if self.fallback else None
        return (usual_vr, element[1]) if element[0] in (b"", b"UN") else element

    def _tag_of(self, key: Private) -> int:
        first = key.group << 16
        for tag in sorted(_creator_tags(key.group).intersection(self.elements)):
            creator = self.elements[tag][1]
            if isinstance(creator, bytes) and creator.strip(b"\0 ").upper() == key.creator.upper():
                return first | (tag & 0xFF) << 8 | key.element
        return -1

    def raw(self, key: Key) -> bytes:
        element = self._element(key)
        return element[1] if element and isinstance(element[1], bytes) else b""

    def text(self, key: Key) -> str:
        """A code or a UID. `words` is for what people typed."""
        return self.raw(key).strip(b"\0 ").decode("latin-1")

    def words(self, key: Key) -> str:
        return _decode_words(self.raw(key), self.codes("SpecificCharacterSet"))

    def codes(self, key: Key) -> tuple[str, ...]:
        return _decode_codes(self.raw(key))

    def numbers(self, key: Key) -> tuple[float, ...]:
        element = self._element(key)
        if element is None or not isinstance(element[1], bytes) or len(element[1]) > 256:
            return ()
        return _decode_numbers(element[0], element[1], self.order)

    def number(self, key: Key) -> float | None:
        return numbers[0] if (numbers := self.numbers(key)) else None

    def integer(self, key: Key) -> int | None:
        return int(numbers[0]) if (numbers := self.numbers(key)) else None

    def items(self, key: Key) -> "list[Header]":
        _, value = self._element(key) or (b"", [])
        return (
            value if isinstance(value, list) else _read_items(value, 0, len(value), self.order)[0]
        )

    def item(self, key: Key) -> "Header":
        """A sequence's first item, or an empty one."""
        return next(iter(self.items(key)), Header())


class FileHeader(Header):
    """A file's header, and the place of its pixel data. `is_whole` is False if it was cut short."""

    is_whole = False
    pixel_start = pixel_length = 0


def read_header(
    stream: IO[bytes], is_wanted: Callable[[Header], bool] = bool
) -> tuple[FileHeader, bytes] | None:
    """As much of the header as is sound, and the bytes read to get it.

    None if it is not DICOM, or if it is long or incomplete and its start is not wanted.
    """
    data = stream.read(_FIRST_READ_BYTES)
    start = 132 if data[128:132] == b"DICM" else 0
    if not start and data[:2] not in (b"\x02\x00", b"\x08\x00"):  # some archives drop the preamble
        return None
    while True:
        header = FileHeader()
        try:
            at = _read_elements(header, data, start, UNDEFINED_LENGTH, 0, only_meta=True)
            syntax = header.text("TransferSyntaxUID")
            if syntax == DEFLATED:
                packed = data[at:] + stream.read(MAX_HEADER_BYTES)
                data, at = zlib.decompressobj(-15).decompress(packed, MAX_HEADER_BYTES), 0
            header.order = ">" if syntax == BIG_ENDIAN else "<"
            _read_elements(header, data, at, UNDEFINED_LENGTH, 0)
        except (EOFError, struct.error):
            if not is_wanted(header):
                return None
            if len(data) < MAX_HEADER_BYTES and (more := stream.read(7 * len(data))):
                data += more
                continue
        except (MalformedError, zlib.error):
            pass
        return header, data


def _read_elements(
    header: Header, data: bytes, at: int, end: int, depth: int, only_meta: bool = False
) -> int:
    """Read until `end`, the end of an item or the file's pixel data; returns where that is."""
    explicit, implicit, long_length = _UNPACKERS[header.order]
    elements, size, previous = header.elements, len(data), 0
    # Files mislabel their syntax, and a sequence of unknown VR is implicit inside any file.
    first_vr = data[at + 4 : at + 6]
    is_explicit = first_vr in _SHORT_VRS or first_vr in _LONG_VRS
    vr = b""
    while at < end and not (only_meta and data[at : at + 2] != b"\x02\x00"):
        if is_explicit:
            group, number, vr, length = explicit(data, at)
            if vr in _LONG_VRS:
                (length,) = long_length(data, at + 8)
                at += 4
        else:
            group, number, length = implicit(data, at)
        at += 8
        tag = group << 16 | number
        if tag >= _PIXEL_DATA:
            if tag == _ITEM_END and depth:
                return at
            if tag == _PIXEL_DATA and isinstance(header, FileHeader):
                header.pixel_start, header.pixel_length, header.is_whole = at, length, True
                return at
        if tag == previous:
            raise MalformedError
        previous = tag
        if length == UNDEFINED_LENGTH:
            items, at = _read_items(data, at, length, header.order, depth, tag == _PIXEL_DATA)
            elements[tag] = vr, items
        else:
            start, at = at, at + length
            if at > size:
                raise EOFError
            elements[tag] = vr, data[start:at]
    return at


def _read_items(
    data: bytes, at: int, end: int, order: str, depth: int = 0, are_fragments: bool = False
) -> tuple[list[Header], int]:
    if depth > _MAX_DEPTH:
        raise MalformedError
    items = []
    while at < end:
        group, number, length = _UNPACKERS[order][1](data, at)
        at += 8
        if (tag := group << 16 | number) == _SEQUENCE_END:
            break
        if tag != _ITEM:
            raise MalformedError
        if are_fragments:
            at += length
        else:
            items.append(Header(order))
            at = _read_elements(items[-1], data, at, at + length, depth + 1)
    return items, at


@cache
def _creator_tags(group: int) -> frozenset[int]:
    return frozenset(group << 16 | block for block in range(0x10, 0x100))


# The files of a series repeat nearly all their values, hence the caches.
@lru_cache(maxsize=1024)
def _decode_numbers(vr: bytes, raw: bytes, order: str) -> tuple[float, ...]:
    try:
        if code := _BINARY_CODES.get(vr):
            numbers = struct.unpack(f"{order}{len(raw) // struct.calcsize(code)}{code}", raw)
        else:
            numbers = tuple(map(float, raw.strip(b"\0 ").split(b"\\")))
    except (ValueError, struct.error):
        return ()
    return numbers if all(math.isfinite(n) and abs(n) < 1e15 for n in numbers) else ()


@lru_cache(maxsize=256)
def _decode_codes(raw: bytes) -> tuple[str, ...]:
    return tuple(code.strip("\0 ").upper() for code in raw.decode("latin-1").split("\\"))


def _decode_words(raw: bytes, character_sets: tuple[str, ...]) -> str:
    if raw.isascii() and b"\x1b" not in raw:
        return raw.strip(b"\0 ").decode()
    from pydicom.charset import decode_bytes, python_encoding

    encodings = [python_encoding.get(name, "latin_1") for name in character_sets]
    with warnings.catch_warnings(action="ignore"):  # what cannot be decoded is replaced
        return decode_bytes(raw, encodings, set(b"^=")).strip("\0 ")
