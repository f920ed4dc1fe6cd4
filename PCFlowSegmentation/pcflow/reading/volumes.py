"""One slice's cine in a NIfTI or NRRD file, read through SimpleITK."""

import locale
import os
import re
import shutil
import sys
import tempfile
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcflow.reading.limits import check_size
from pcflow.values import FloatArray, PCFlowError, Placement
from pcflow.values.placement import as_vector

SUFFIX = re.compile(r"\.(nii|nii\.gz|nrrd|nhdr)$", re.IGNORECASE)
# Only Windows's C library reads file names in the locale's encoding. None changes nothing.
ITK_LOCALE = ".UTF-8" if sys.platform == "win32" else None
_locale_lock = threading.RLock()


@dataclass(frozen=True, eq=False)
class Volume:
    """(frame, row, column) images, their place, and the file's text fields."""

    images: NDArray[Any]
    spacing_mm: tuple[float, float]
    placement: Placement
    fields: dict[str, str]

    def on_grid(self, affine: FloatArray, image_shape: tuple[int, int]) -> NDArray[Any] | None:
        """The images on another grid with the same pixels, or None if it has other pixels.

        Converters flip, transpose and crop; what lies outside this volume becomes 0.
        """
        mapping = np.linalg.solve(self.placement.affine(self.spacing_mm), affine)[:3, [0, 1, 3]]
        whole = np.round(mapping[:2]).astype(int)
        rows, columns = image_shape
        corners = np.array([[0, columns, 0, columns], [0, 0, rows, rows], [1, 1, 1, 1]])
        if (
            np.abs((mapping[:2] - whole) @ corners).max() > 0.1
            or np.abs(mapping[2] @ corners).max() > 0.5
            or np.abs(whole[:, :2]).sum() != 2
        ):
            return None
        y, x = np.indices(image_shape)
        x, y = (along_x * x + along_y * y + start for along_x, along_y, start in whole)
        inside = (x >= 0) & (x < self.images.shape[2]) & (y >= 0) & (y < self.images.shape[1])
        moved = np.zeros((len(self.images), *image_shape), self.images.dtype)
        moved[:, inside] = self.images[:, y[inside], x[inside]]
        return moved


def volume_shape(path: Path) -> tuple[int, int, int]:
    """(frames, rows, columns), from the header alone."""
    with _opened(path) as reader:
        return _layout(reader, path)[0]


def read_volume(path: Path) -> Volume:
    """Frames may lie along the third axis, the fourth, or the components (a Slicer sequence)."""
    import SimpleITK

    with _opened(path) as reader:
        shape, (x_axis, y_axis, slice_axis) = _layout(reader, path)
        _check_whole(reader, path)
        image = reader.Execute()
    dimension = image.GetDimension()
    array = SimpleITK.GetArrayFromImage(image)
    array = np.moveaxis(array, (dimension - 1 - y_axis, dimension - 1 - x_axis), (-2, -1))
    fields = {key: image.GetMetaData(key) for key in image.GetMetaDataKeys()}
    origin_mm, steps_mm = _geometry(image, fields)
    spacing = np.linalg.norm(steps_mm, axis=0)
    return Volume(
        images=array.reshape(shape),
        spacing_mm=(float(spacing[y_axis]), float(spacing[x_axis])),
        placement=Placement(
            as_vector(origin_mm, "The origin"),
            as_vector(steps_mm[:, x_axis] / spacing[x_axis], "The x direction"),
            as_vector(steps_mm[:, y_axis] / spacing[y_axis], "The y direction"),
            float(spacing[slice_axis]),
        ),
        fields=fields,
    )


def _geometry(image: Any, fields: dict[str, str]) -> tuple[FloatArray, FloatArray]:
    """The LPS origin, and as columns one step along each of the first three axes."""
    dimension = image.GetDimension()
    if dimension == 2 and fields.get("sform_code", "0") != "0":
        # ITK takes one slice of a NIfTI file for flat, and drops the third coordinate.
        to_ras = np.array([fields[f"srow_{axis}"].split() for axis in "xyz"], float)
        to_lps = to_ras * [[-1], [-1], [1]]
        return to_lps[:, 3], to_lps[:, :3]
    steps_mm = np.eye(max(dimension, 3)) * Placement.thickness_mm
    directions = np.reshape(image.GetDirection(), (dimension, dimension))
    steps_mm[:dimension, :dimension] = directions * image.GetSpacing()
    return np.array([*image.GetOrigin(), 0.0][:3]), steps_mm[:3, :3]


@contextmanager
def utf8_file_names() -> Iterator[None]:
    """Needed while ITK opens a NIfTI or NRRD file: it hands the name to C's fopen as UTF-8."""
    with _locale_lock:
        before = locale.setlocale(locale.LC_CTYPE)
        locale.setlocale(locale.LC_CTYPE, ITK_LOCALE)
        try:
            yield
        finally:
            locale.setlocale(locale.LC_CTYPE, before)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    import SimpleITK

    suffix = SUFFIX.search(path.name)
    if suffix is None or not path.is_file():
        raise PCFlowError(f"{path} is not a NIfTI or NRRD file. Check the path.")
    with tempfile.TemporaryDirectory() as scratch, utf8_file_names():
        name = str(path)
        is_utf8 = os.fsencode(name) == name.encode(errors="replace")
        # ITK fails on names in another encoding, and on suffixes in mixed case.
        if suffix[0] != ".nhdr" and not (is_utf8 and suffix[0].islower()):
            name = shutil.copyfile(name, f"{scratch}/image{suffix[0].lower()}")
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO("NiftiImageIO" if "nii" in suffix[0].lower() else "NrrdImageIO")
        reader.SetFileName(name)
        try:
            reader.ReadImageInformation()
            yield reader
        except (RuntimeError, EOFError, OSError, zlib.error) as error:
            raise PCFlowError(f"{path} is damaged or cut short. Export it again.") from error


def _layout(reader: Any, path: Path) -> tuple[tuple[int, int, int], tuple[int, int, int]]:
    """(frames, rows, columns), and the file's axes that are x, y and the slice."""
    size = [*reader.GetSize(), 1, 1]
    later_counts = [count for count in (*size[3:], reader.GetNumberOfComponents()) if count > 1]
    # A converter that reorients a sagittal or coronal cine leaves its one slice on another axis.
    slice_axis = size.index(1) if later_counts and 1 in size[:3] else 2
    x_axis, y_axis = (axis for axis in range(3) if axis != slice_axis)
    if len(later_counts) + (size[slice_axis] > 1) > 1:
        raise PCFlowError(
            f"{path} holds several slices or layers in each frame. Give the cine of one slice."
        )
    shape = (max([size[slice_axis], *later_counts]), size[y_axis], size[x_axis])
    check_size(*shape, str(path))
    return shape, (x_axis, y_axis, slice_axis)


def _check_whole(reader: Any, path: Path) -> None:
    """ITK fills in a NIfTI file that was cut short, without a word."""
    import gzip

    if reader.GetImageIO() != "NiftiImageIO":
        return
    pixel_count = int(np.prod(reader.GetSize())) * reader.GetNumberOfComponents()
    pixel_bytes = pixel_count * int(reader.GetMetaData("bitpix")) // 8
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
        stream.seek(int(float(reader.GetMetaData("vox_offset"))) + pixel_bytes - 1)
        if not stream.read(2):
            raise EOFError
