"""Checks on a JPEG code stream before a decoder sees it.

Decoders take memory by the stream's own size, some paint over a missing end, and GDCM ends the
whole process on a malformed header.
"""

import struct

_JPEG_2000_START = b"\xff\x4f\xff\x51"
_END = b"\xff\xd9"
_FRAME_MARKERS = (0xC0, 0xC1, 0xC3, 0xF7)
_HUFFMAN_TABLES = 0xC4
_SCAN = 0xDA
# Quantisation tables, restart interval, JPEG-LS parameters, a comment, and applications' own.
_OTHER_MARKERS = (0xDB, 0xDD, 0xF8, 0xFE, *range(0xE0, 0xF0))


def check_code_stream(code: bytes, rows: int, columns: int, bits_allocated: int) -> None:
    """Raise unless `code` is one whole grey image of that size, in JPEG, JPEG-LS or JPEG 2000."""
    if (at := code.find(_JPEG_2000_START, 0, 512)) >= 0:
        width, height, components, depth = struct.unpack_from(">II24xHB", code, at + 8)
        bits = (depth & 0x7F) + 1
    else:
        bits, height, width, components = _frame_header(code)
    if (height, width, components) != (rows, columns, 1) or not 2 <= bits <= bits_allocated:
        raise ValueError("the code stream is not the image that the header describes")
    if _END not in code[-8:]:
        raise ValueError("the code stream has no end")


def _frame_header(code: bytes) -> tuple[int, ...]:
    """(bits, rows, columns, components), if every segment up to the scan is well formed."""
    frames, at, marker = [], 2, 0
    is_sound = code.startswith(b"\xff\xd8")
    while is_sound and marker != _SCAN:
        while code[at : at + 2] == b"\xff\xff":  # fill bytes
            at += 1
        start, marker, length = struct.unpack_from(">BBH", code, at)
        body = code[at + 4 : at + 2 + length]
        at += 2 + length
        if marker in _FRAME_MARKERS:
            frames.append(struct.unpack(">BHHB3x", body))
            is_sound = body[7] == 0x11  # no subsampling
        elif marker == _HUFFMAN_TABLES:
            is_sound = _are_huffman_tables(body)
        elif marker == _SCAN:
            is_sound = len(body) == 6 and body[0] == 1
        else:
            is_sound = marker in _OTHER_MARKERS and length >= 2
        is_sound = is_sound and start == 0xFF
    if not is_sound or len(frames) != 1:
        raise ValueError("the code stream's header is malformed")
    return frames[0]


def _are_huffman_tables(body: bytes) -> bool:
    """Each is its number, the count of codes of each of 16 lengths, and their values."""
    at = 0
    while at < len(body) and body[at] & 0xEF < 4:
        at += 17 + sum(body[at + 1 : at + 17])
    return at == len(body)
