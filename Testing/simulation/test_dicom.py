"""The written files, read back by pydicom and each vendor's formula alone."""

import numpy as np
import pydicom
import pytest

from pcflow.simulation.dicom import DIALECTS, write_dicom
from Testing.reading.exports import datasets, of_role, small_scan


def stored(files):
    return np.array([dataset.pixel_array for dataset in files], float)


def rescaled(dialect):
    phases = of_role(datasets(dialect), "P")
    return stored(phases) * phases[0].RescaleSlope + phases[0].RescaleIntercept


def ge_weighted():
    files = datasets("ge-weighted")
    per_radian = files[0][0x0019, 0x10E2].value
    return stored(files[:10]) * 1500 / (np.pi * per_radian * stored(files[10:])) / 10


@pytest.mark.parametrize(
    "velocity_cm_s",
    [
        lambda: rescaled("siemens") / 4096 * 150,
        lambda: rescaled("philips"),
        lambda: rescaled("philips-milliradians") / 3142 * 150,
        lambda: rescaled("united-imaging"),
        lambda: stored(datasets("ge")[:10]) / 10,
        ge_weighted,
    ],
)
def test_values_follow_the_vendors_formula(velocity_cm_s):
    np.testing.assert_allclose(velocity_cm_s()[..., 8:], small_scan().velocity[..., 8:], atol=0.051)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_same_scan_gives_the_same_bytes_and_two_make_one_study(dialect, tmp_path):
    first, again, other = (
        write_dicom(small_scan(seed, frames=2), tmp_path / name, dialect=dialect)
        for name, seed in (("a", 0), ("b", 0), ("c", 1))
    )
    assert [path.read_bytes() for path in first] == [path.read_bytes() for path in again]
    headers = [pydicom.dcmread(path) for path in first + other]
    assert len({header.StudyInstanceUID for header in headers}) == 1
    assert len({header.SOPInstanceUID for header in headers}) == len(headers)
