import numpy as np
import pytest
import SimpleITK as sitk

import pcflow
from pcflow.cli import main
from pcflow.outputs import save_contours
from pcflow.reading.volumes import utf8_file_names
from pcflow.values import polygons
from Testing.outputs.made import write_unsized_mask
from Testing.segmentation.phantoms import horseshoe

SPACING_MM = (0.5, 1.0)
PHASES = np.arange(12) / 12
SCAN = pcflow.Scan(
    magnitude=np.ones((12, 128, 64)),
    velocity=np.ones((12, 128, 64)),
    spacing_mm=SPACING_MM,
    times_ms=800 * PHASES,
    rr_ms=800,
    venc_cm_s=100,
)


def pulsing_circle(swell):
    radii_mm = np.tile(20 * (1 + swell * np.sin(2 * np.pi * PHASES))[:, None], 80)
    return pcflow.Contours(polygons.from_polar((32, 32), radii_mm) / SCAN.spacing_xy_mm)


@pytest.fixture
def cohort(tmp_path):
    arch = pcflow.Contours(np.tile(horseshoe() + 32, (12, 1, 1)))
    for name, swell in (("a", 0.1), ("b/later", 0.2)):
        vessels = {"AAo": pulsing_circle(swell), "Arch": arch}
        save_contours(tmp_path / "cohort" / name / "contours.json", SCAN, vessels)
    return tmp_path / "cohort"


def train(*words, out):
    return main(["train-shapes", *map(str, words), "--out", str(out)])


def assert_learned_circles(path, tolerance):
    model = pcflow.ShapeModel.load(path)
    assert model.vessel_count == 2
    expected = 1 + 0.15 * np.sin(2 * np.pi * np.arange(40) / 40)
    np.testing.assert_allclose(model.mean, np.tile(expected[:, None], 80), atol=tolerance)
    return model


def test_learns_from_a_folder_counting_each_file_once(cohort, tmp_path, capsys):
    assert train(cohort, cohort / "a" / "contours.json", out=tmp_path / "lab.npz") == 0
    model = assert_learned_circles(tmp_path / "lab.npz", 0.01)
    printed = capsys.readouterr()
    assert model.fingerprint in printed.out
    assert printed.err.count("Left out Arch") == 2


def test_learns_from_masks_in_millimetres(tmp_path):
    for name, swell in (("a.nii.gz", 0.1), ("b.nrrd", 0.2)):
        inside = pulsing_circle(swell).coverage(SCAN).full() > 0.5
        image = sitk.GetImageFromArray(inside.astype(np.uint8))
        image.SetSpacing((*SCAN.spacing_xy_mm, 1.0))
        with utf8_file_names():
            sitk.WriteImage(image, tmp_path / name)
    assert train(tmp_path, out=tmp_path / "lab.npz") == 0
    assert_learned_circles(tmp_path / "lab.npz", 0.025)


def test_exported_masks_are_named_after_their_files(tmp_path):
    for name, swell in (("a", 0.1), ("b", 0.2)):
        vessels = {"AAo": pulsing_circle(swell), "MPA": pulsing_circle(0.4)}
        result = pcflow.analyze(SCAN, vessels, correct_offset=False)
        pcflow.save(result, tmp_path / name, report=False, masks="nrrd")
    masks = tmp_path / "a/masks", tmp_path / "b/masks"
    assert train(*masks, "--vessel", "AAo", out=tmp_path / "lab.npz") == 0
    assert_learned_circles(tmp_path / "lab.npz", 0.025)


def test_a_mask_with_no_pixel_size_is_refused(cohort, tmp_path, capsys):
    mask = write_unsized_mask(pulsing_circle(0.1).coverage(SCAN).full() > 0.5, tmp_path / "a.nrrd")
    assert train(cohort, mask, out=tmp_path / "lab.npz") == 1
    assert "a.nrrd states no pixel size" in capsys.readouterr().err


def test_simulated_training_repeats_exactly(tmp_path):
    paths = [tmp_path / "first.npz", tmp_path / "second.npz"]
    assert [train("--simulated", 2, "--components", 4, out=path) for path in paths] == [0, 0]
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_an_existing_file_is_replaced_only_when_asked(cohort, capsys):
    out = cohort / "lab.npz"
    out.write_text("mine")
    assert train(cohort, out=out) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert out.read_text() == "mine"
    assert train(cohort, "--vessel", "AAo", "--overwrite", out=out) == 0
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to learn from"),
        (["absent"], "no file or folder"),
        (["empty"], "holds no contours.json"),
        (["a"], "at least 2 vessels"),
        ([".", "--vessel", "MPA"], "No vessel is named MPA. The files have: AAo, Arch."),
        ([".", "--components", "0"], "1 to 200"),
        (["--simulated", "5000"], "0 to 1000"),
    ],
)
def test_a_mistake_prints_one_message_and_writes_nothing(
    cohort, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(cohort)
    (cohort / "empty").mkdir()
    assert train(*words, out="lab.npz") == 1
    assert message in capsys.readouterr().err
    assert not (cohort / "lab.npz").exists()
