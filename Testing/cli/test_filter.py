import json

import numpy as np
import pytest

import pcflow
from pcflow.cli import main
from pcflow.outputs import save_contours
from pcflow.pipeline.filtering import FilterSettings, filter_vessel, in_patient_axes
from pcflow.simulation.dicom import write_dicom
from Testing.filtering.swirl import swirl


@pytest.fixture(scope="module")
def dicom(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dicom")
    write_dicom(swirl(noise_cm_s=3)[0], folder)
    return folder


def test_three_components_reach_patient_axes_from_dicom(dicom):
    written, loaded = swirl(noise_cm_s=3)[0], pcflow.load(dicom)
    difference = in_patient_axes(loaded, loaded.vectors) - in_patient_axes(written, written.vectors)
    assert np.abs(difference).max() < 0.2


def test_saved_contours_give_the_librarys_numbers(dicom, tmp_path, capsys):
    scan, contours = pcflow.load(dicom), swirl()[1]
    save_contours(tmp_path / "contours.json", scan, {"Tube": contours})
    options = ["--contours", tmp_path / "contours.json", "--method", "favmf", "--viscosity", 4]
    assert main(list(map(str, ["filter", dicom, *options, "--out", tmp_path]))) == 0
    expected = filter_vessel(scan, contours, FilterSettings(method="favmf", viscosity_mpa_s=4))
    record = json.loads((tmp_path / "Tube_filtered.json").read_text())
    assert record["components"] == 3
    assert record["after"] == pytest.approx({r.key: r.after for r in expected.table()}, rel=1e-3)
    assert "Peak wall shear stress" in capsys.readouterr().out


def test_a_seed_is_segmented_first(dicom, tmp_path):
    assert main(["filter", str(dicom), "--seed", "Tube=20,25", "--out", str(tmp_path)]) == 0
    record = json.loads((tmp_path / "Tube_filtered.json").read_text())
    true_net_ml = pcflow.measure(*swirl()[:2]).net_ml
    assert record["after"]["net_ml"] == pytest.approx(true_net_ml, rel=0.05)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        (["--method", "median"], "Unknown filter"),
        (["--segmenter", "favmf"], "Unknown segmentation method"),
        (["--window", "4"], "window must be"),
    ],
)
def test_a_mistake_is_one_message_and_writes_nothing(dicom, tmp_path, capsys, option, message):
    assert main(["filter", str(dicom), *option, "--out", str(tmp_path / "out")]) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
