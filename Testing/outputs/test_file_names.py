"""NIfTI and NRRD for users whose name, and so every folder of theirs, is not ASCII."""

import locale
import os
import sys
import tempfile

import numpy as np
import pytest
import SimpleITK

from pcflow.outputs.masks import FORMATS
from pcflow.reading import volumes
from Testing.reading.exports import small_scan

SCAN = small_scan()
LABELS = (SCAN.magnitude > SCAN.magnitude.mean()).astype(np.uint8)


@pytest.fixture(params=["Zoë", "山田"])
def home(request, tmp_path, monkeypatch):
    folder = tmp_path / request.param
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def write_and_read(file_format, stem, case=str.lower):
    suffix, encode = FORMATS[file_format]
    path = stem.with_name(stem.name + case(suffix))
    path.write_bytes(encode(LABELS, SCAN))
    np.testing.assert_array_equal(volumes.read_volume(path).images, LABELS)


@pytest.mark.parametrize("case", [str.lower, str.title])
@pytest.mark.parametrize("file_format", FORMATS)
def test_masks_are_written_and_read(file_format, case, home):
    write_and_read(file_format, home / "débit", case)


def test_a_detached_header_finds_its_data(home):
    header = "NRRD0004\ntype: uint8\ndimension: 3\nsizes: 4 3 2\nencoding: raw\ndata file: é.raw\n"
    (home / "mask.nhdr").write_bytes(header.encode())
    (home / "é.raw").write_bytes(bytes(range(24)))
    assert volumes.read_volume(home / "mask.nhdr").images.ravel().tolist() == list(range(24))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only Unicode names")
def test_a_name_that_is_not_utf8_is_read(home):
    write_and_read("nifti", home / os.fsdecode(b"d\xe9bit"))


def test_itk_opens_files_under_its_own_locale_and_the_users_comes_back(tmp_path, monkeypatch):
    """The locale matters only on Windows. Elsewhere any other one shows that it is in force."""
    seen = {}

    def watch(owner, name):
        def call(*arguments):
            seen[name] = locale.setlocale(locale.LC_CTYPE)
            return original(*arguments)

        original = getattr(owner, name)
        monkeypatch.setattr(owner, name, call)

    monkeypatch.setattr(volumes, "ITK_LOCALE", volumes.ITK_LOCALE or "C")
    users = locale.setlocale(locale.LC_CTYPE)
    with volumes.utf8_file_names():
        itks = locale.setlocale(locale.LC_CTYPE)
    watch(SimpleITK, "WriteImage")
    watch(SimpleITK.ImageFileReader, "ReadImageInformation")
    watch(SimpleITK.ImageFileReader, "Execute")
    write_and_read("nifti", tmp_path / "mask")
    assert seen == dict.fromkeys(["WriteImage", "ReadImageInformation", "Execute"], itks)
    assert locale.setlocale(locale.LC_CTYPE) == users
