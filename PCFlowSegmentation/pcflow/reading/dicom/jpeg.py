"""JPEG, JPEG-LS and JPEG 2000: what keeps their decoders from passing damage on.

They take memory by the stream's own size, and some paint over a missing end. GDCM ends the whole
process on a malformed header, and answers corrupt data only with a line on stderr.
"""

import os
import re
import struct
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pcflow.values import IntArray

_JPEG_2000_START = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_SECTOR_BYTES = 512
_END = b"\xff\xd9"
_LOSSLESS, _JPEG_LS = 0xC3, 0xF7
_FRAME_MARKERS = (0xC0, 0xC1, _LOSSLESS, _JPEG_LS)
_HUFFMAN_TABLES = 0xC4
_SCAN = 0xDA
# Quantisation tables, restart interval, JPEG-LS parameters, a comment, and applications' own.
_OTHER_MARKERS = (0xDB, 0xDD, 0xF8, 0xFE, *range(0xE0, 0xF0))
_stderr_lock = threading.Lock()


def check_code_stream(code: bytes, layout: dict[str, Any]) -> bool:
    """Raise unless it is one whole grey image of that layout; return whether it is lossy."""
    if (at := code.find(_JPEG_2000_START, 0, 512)) >= 0:
        width, height, components, depth = struct.unpack_from(">II24xHB", code, at + 8)
        bits = (depth & 0x7F) + 1
        is_lossy = code[code.index(_CODING_STYLE, at + 45) + 13] == 0  # the 9-7 wavelet
        # Arithmetic code is as random as noise, and its decoder accepts any bytes.
        if bytes(_SECTOR_BYTES) in code:
            raise ValueError("a block of the code stream is blank")
    else:
        bits, height, width, components, is_lossy = _frame_header(code)
    fits = (height, width, components) == (layout["rows"], layout["columns"], 1)
    if not (fits and 2 <= bits <= layout["bits_allocated"] and _END in code[-8:]):
        raise ValueError("the code stream is not the whole image that the header describes")
    return is_lossy


def _frame_header(code: bytes) -> tuple[int, int, int, int, bool]:
    """(bits, rows, columns, components, is lossy), if all segments up to the scan are sound."""
    frames, at, marker = [], 2, 0
    is_sound = code.startswith(b"\xff\xd8")
    while is_sound and marker != _SCAN:
        while code[at : at + 2] == b"\xff\xff":  # fill bytes
            at += 1
        start, marker, length = struct.unpack_from(">BBH", code, at)
        body = code[at + 4 : at + 2 + length]
        at += 2 + length
        if marker in _FRAME_MARKERS:
            frames.append((marker, *struct.unpack(">BHHB3x", body)))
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
    method, bits, rows, columns, components = frames[0]
    # In the scan's header: the error that JPEG-LS allows, or the bits that lossless JPEG drops.
    loss = {_JPEG_LS: body[3], _LOSSLESS: body[5] & 0x0F}.get(method, 1)
    return bits, rows, columns, components, loss > 0


def _are_huffman_tables(body: bytes) -> bool:
    """Each is its number, the count of codes of each of 16 lengths, and their values."""
    at = 0
    while at < len(body) and body[at] & 0xEF < 4:
        at += 17 + sum(body[at + 1 : at + 17])
    return at == len(body)


def decode_with_gdcm(decoder: Any, data: bytes, layout: dict[str, Any]) -> IntArray:
    """Lossless JPEG, through pydicom's `decoder`; or through SimpleITK, where Slicer has GDCM."""
    with _stderr_lock, tempfile.TemporaryFile() as printed, ExitStack() as undo:
        with suppress(OSError):  # a program with no console may have no such stream
            undo.callback(os.close, stderr := os.dup(2))
            undo.callback(os.dup2, stderr, 2)
            os.dup2(printed.fileno(), 2)
        if "gdcm" in decoder.available_plugins:
            values = decoder.as_array(data, decoding_plugin="gdcm", **layout)[0]
        else:
            values = _decode_with_itk(data, decoder.UID, layout)
        printed.seek(0)
        # Some encoders pad the code by a byte.
        if re.search(rb"Corrupt JPEG data: (?!1 extraneous)|Premature end", printed.read()):
            raise ValueError("the decoder found corrupt data")
    return np.asarray(values)


def _decode_with_itk(data: bytes, syntax: str, layout: dict[str, Any]) -> Any:
    """It reads only files. This one names nobody."""
    import SimpleITK
    from pydicom import Dataset, uid

    bare = Dataset()
    for name, value in layout.items():
        setattr(bare, name.title().replace("_", ""), value)
    bare.SOPClassUID = uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID, bare.HighBit = "2.25.1", bare.BitsStored - 1
    bare.add_new("PixelData", "OB", data)
    bare.ensure_file_meta()
    bare.file_meta.TransferSyntaxUID = uid.UID(syntax)
    with tempfile.TemporaryDirectory() as scratch:
        bare.save_as(path := Path(scratch, "pixels.dcm"), enforce_file_format=True)
        return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(str(path), imageIO="GDCMImageIO"))
