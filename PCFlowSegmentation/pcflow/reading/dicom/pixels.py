"""A file's stored pixel values, plain or compressed."""

import tempfile
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from pcflow.reading.dicom.header import (
    DEFLATED,
    UNDEFINED_LENGTH,
    FileHeader,
    Header,
    read_header,
)
from pcflow.reading.dicom.jpeg import check_code_stream
from pcflow.reading.limits import check_size
from pcflow.reading.sources import SourceFile
from pcflow.values import PCFlowError

_SYNTAX = "1.2.840.10008.1.2."
# The pydicom plug-in for each. Naming it keeps a GPL decoder out, should one be installed.
_DECODERS = {
    _SYNTAX + "5": "pydicom",
    _SYNTAX + "4.50": "pillow",
    _SYNTAX + "4.57": "gdcm",
    _SYNTAX + "4.70": "gdcm",
    _SYNTAX + "4.80": "pyjpegls",
    _SYNTAX + "4.81": "pyjpegls",
    _SYNTAX + "4.90": "pillow",
    _SYNTAX + "4.91": "pillow",
}
_LOSSY = {_SYNTAX + ending for ending in ("4.50", "4.51", "4.81", "4.91", "4.203")}


def is_lossy(header: Header) -> bool:
    """Whether the pixels went through lossy compression, now or earlier."""
    return (
        header.text("TransferSyntaxUID") in _LOSSY or header.text("LossyImageCompression") == "01"
    )


def pixel_problem(header: FileHeader, file: SourceFile) -> str | None:
    """What the header alone shows to be wrong with the pixels."""
    frames, rows, columns = _shape(header)
    bits = header.integer("BitsAllocated") or 0
    syntax = header.text("TransferSyntaxUID")
    is_compressed = header.pixel_length == UNDEFINED_LENGTH
    try:
        check_size(frames if is_compressed else 1, rows, columns, str(file))
    except PCFlowError as error:
        return str(error)
    stored_bits = header.integer("BitsStored") or 0
    if (
        bits not in (8, 16, 32)
        or not 1 < stored_bits <= bits
        or (header.integer("HighBit") or 0) >= stored_bits
        or header.integer("PixelRepresentation") not in (0, 1)
    ):
        return f"{file} does not say how its pixels are stored. Export it again."
    if is_compressed:
        if syntax in _DECODERS:
            return None
        return f"{file} has a compression that is not read ({syntax}). Export it uncompressed."
    if syntax != DEFLATED and header.pixel_start + header.pixel_length > file.size:
        return _cut_short(file)
    if not 0 <= header.pixel_length - frames * rows * columns * bits // 8 <= 1:
        return (
            f"{file} has {header.pixel_length:,} bytes of pixels, which is not {frames} x {rows} x "
            f"{columns} of {bits} bits: it is damaged or truncated. Export it again."
        )
    return None


def read_pixels(stream: IO[bytes], file: SourceFile, uid: str) -> NDArray[np.integer[Any]]:
    """The (frame, row, column) stored values of the file whose SOPInstanceUID was `uid`."""
    header, data = read_header(stream) or (FileHeader(), b"")
    if not header.is_whole or header.text("SOPInstanceUID") != uid or pixel_problem(header, file):
        raise PCFlowError(f"{file} has changed since it was found. Load the folder again.")
    shape = _shape(header)
    check_size(*shape, str(file))
    bits, stored_bits = header.integer("BitsAllocated") or 0, header.integer("BitsStored") or 0
    kind = "i" if header.integer("PixelRepresentation") else "u"
    dtype = np.dtype(f"{header.order}{kind}{bits // 8}")
    plain_length = shape[0] * shape[1] * shape[2] * dtype.itemsize
    start = data[header.pixel_start :]
    if header.pixel_length == UNDEFINED_LENGTH:
        # Noise can grow when compressed, but it does not double.
        return _decompress(start + stream.read(2 * plain_length + 2**16), header, file)

    values = np.empty(shape, dtype)
    buffer = values.reshape(-1).view(np.uint8).data
    have = min(len(start), plain_length)
    buffer[:have] = start[:have]
    if have + stream.readinto(buffer[have:]) < plain_length:  # type: ignore[attr-defined]
        raise PCFlowError(_cut_short(file))
    stream.read(2**12)  # reaching the end makes a zip verify its checksum
    if unused_bits := bits - stored_bits:  # they may hold overlays
        values <<= unused_bits
        values >>= unused_bits
    return values


def _shape(header: Header) -> tuple[int, int, int]:
    frames = header.integer("NumberOfFrames") or 1
    return frames, header.integer("Rows") or 0, header.integer("Columns") or 0


def _cut_short(file: SourceFile) -> str:
    return f"{file} is cut short (truncated). Copy or export it again."


def _decompress(data: bytes, header: Header, file: SourceFile) -> NDArray[np.integer[Any]]:
    from pydicom.encaps import generate_frames
    from pydicom.pixels.decoders.base import get_decoder

    data = data[: _encapsulated_length(data, file)]
    syntax = header.text("TransferSyntaxUID")
    frames, rows, columns = shape = _shape(header)
    layout: dict[str, Any] = {
        "number_of_frames": frames,
        "rows": rows,
        "columns": columns,
        "samples_per_pixel": 1,
        "photometric_interpretation": "MONOCHROME2",
        "bits_allocated": header.integer("BitsAllocated"),
        "bits_stored": header.integer("BitsStored"),
        "pixel_representation": header.integer("PixelRepresentation"),
    }
    decoder, plugin = get_decoder(syntax), _DECODERS[syntax]
    try:
        if plugin != "pydicom":
            for code in generate_frames(data, number_of_frames=frames):
                check_code_stream(code, rows, columns, layout["bits_allocated"])
        if plugin == "gdcm" and plugin not in decoder.available_plugins:
            return _decompress_with_itk(data, syntax, layout).reshape(shape)
        return decoder.as_array(data, decoding_plugin=plugin, **layout)[0].reshape(shape)
    except Exception as error:  # each decoder has errors of its own
        raise PCFlowError(
            f"The compressed pixels of {file} cannot be decoded. Export it again, uncompressed."
        ) from error


def _encapsulated_length(data: bytes, file: SourceFile) -> int:
    at = 0
    while data[at : at + 4] == b"\xfe\xff\x00\xe0":
        at += 8 + int.from_bytes(data[at + 4 : at + 8], "little")
    if data[at : at + 4] != b"\xfe\xff\xdd\xe0":
        raise PCFlowError(_cut_short(file))
    return at


def _decompress_with_itk(data: bytes, syntax: str, layout: dict[str, Any]) -> NDArray[Any]:
    """Slicer has GDCM only inside SimpleITK, which reads only files. This one names nobody."""
    import SimpleITK
    from pydicom import Dataset, FileMetaDataset
    from pydicom.uid import UID, MultiFrameGrayscaleWordSecondaryCaptureImageStorage

    bare = Dataset()
    bare.file_meta = FileMetaDataset()
    bare.file_meta.TransferSyntaxUID = UID(syntax)
    bare.SOPClassUID = MultiFrameGrayscaleWordSecondaryCaptureImageStorage
    bare.SOPInstanceUID = "2.25.1"
    for name, value in layout.items():
        setattr(bare, name.title().replace("_", ""), value)
    bare.HighBit = bare.BitsStored - 1
    bare.add_new("PixelData", "OB", data)
    content = BytesIO()
    bare.save_as(content, enforce_file_format=True)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "pixels.dcm")
        path.write_bytes(content.getvalue())
        image = SimpleITK.ReadImage(str(path), imageIO="GDCMImageIO")
    return np.asarray(SimpleITK.GetArrayFromImage(image))
