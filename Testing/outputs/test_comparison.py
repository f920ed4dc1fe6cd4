import csv
import json
import shutil

import numpy as np
import pytest
import SimpleITK as sitk

import pcflow
from pcflow.cli import main
from pcflow.outputs.comparison.statistics import ALL, STUDY
from pcflow.outputs.masks import lumen_labels
from pcflow.reading.volumes import utf8_file_names
from pcflow.simulation.dicom import write_dicom
from Testing.outputs.made import plugs, write_unsized_mask

VOLUMES_ML = [50.0, 60.0, 70.0, 80.0, 90.0, 100.0]
SHRINK = 0.9  # in plug flow, area and volume both fall to its square


def save(scan, contours, folder, scale=1.0, **options):
    centres = {name: c.points.mean(axis=1, keepdims=True) for name, c in contours.items()}
    scaled = {
        name: pcflow.Contours(centres[name] + scale * (c.points - centres[name]))
        for name, c in contours.items()
    }
    result = pcflow.analyze(scan, scaled, correct_offset=False, unwrap=False)
    pcflow.save(result, folder, report=False, **options)


def write_mask(labels, scan, path):
    path.parent.mkdir(exist_ok=True)
    image = sitk.GetImageFromArray(labels)
    image.SetSpacing((*scan.spacing_xy_mm, 1))
    with utf8_file_names():
        sitk.WriteImage(image, path)


def both_labels(scan, contours):
    return lumen_labels(scan, contours["AAo"]) * 2 + lumen_labels(scan, contours["MPA"])


def study(number):
    volume_ml = VOLUMES_ML[number]
    return plugs({"AAo": volume_ml, "MPA": 1.5 * volume_ml}, frames=8, series_uid=f"2.25.{number}")


@pytest.fixture(scope="module")
def readers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readers")
    for number in range(len(VOLUMES_ML)):
        save(*study(number), folder / f"a/case{number}", SHRINK)
        save(*study(number), folder / f"b/case{number}")
    return folder / "a", folder / "b"


def test_two_cohorts(readers):
    comparison = pcflow.compare(*readers)
    share = SHRINK**2
    scores = comparison.scores[ALL]
    assert scores["dice"] == pytest.approx([2 * share / (1 + share)] * 12)
    assert scores["sensitivity"] == pytest.approx([share] * 12)
    assert [*scores["overlap"], *scores["specificity"]] == pytest.approx([1] * 24)
    net = comparison.agreements["net_ml"]["AAo"]
    assert net.difference.bias == pytest.approx((share - 1) * 75, rel=1e-4)
    assert net.difference.sd == pytest.approx((1 - share) * np.std(VOLUMES_ML, ddof=1), rel=1e-4)
    assert net.difference_pct.bias == pytest.approx(-19, rel=1e-4)
    assert net.wilcoxon_p == pytest.approx(2 / 2**6)
    assert net.line == pytest.approx((share, 0, 1), abs=1e-3)
    assert comparison.agreements["qp_qs"][STUDY].b == pytest.approx([1.5] * 6)
    assert not comparison.notes
    between = pcflow.compare(*readers, against_mean=True).agreements["net_ml"][ALL]
    assert between.difference_pct.bias == pytest.approx(-19 / 0.905, rel=1e-4)


def test_the_command_prints_and_saves(readers, tmp_path, capsys):
    assert main(["compare", *map(str, readers), "--out", str(tmp_path)]) == 0
    assert "0.895 (0.895 to 0.895)" in capsys.readouterr().out
    record = json.loads((tmp_path / "comparison.json").read_text())
    assert record["agreements"]["net_ml"]["AAo"]["bias"] == pytest.approx(-14.25, rel=1e-4)
    rows = list(csv.DictReader((tmp_path / "pairs.csv").read_text().splitlines()))
    assert float(rows[0]["net_ml_b"]) == pytest.approx(50, rel=1e-4)
    assert (tmp_path / "bland-altman-net_ml.png").read_bytes().startswith(b"\x89PNG")
    assert "data:image/png" in (tmp_path / "comparison.html").read_text(encoding="utf-8")

    same = str(readers[0] / "case0")
    assert main(["compare", same, same, "--out", str(tmp_path), "--no-report"]) == 0
    assert not list(tmp_path.glob("*.png"))


def test_what_cannot_be_paired_is_noted_and_never_forced(readers, tmp_path):
    a, b = shutil.copytree(readers[0], tmp_path / "a"), readers[1]
    shutil.rmtree(a / "case0")
    (a / "case1").rename(a / "renamed")
    scan, contours = study(2)
    save(scan, {"aao": contours["AAo"], "SVC": contours["MPA"]}, a / "case2")
    save(*study(0), a / "case3")
    (a / "case4/results.json").write_text("{")
    pcflow.save_contours(a / "case5/contours.json", study(5)[0], {"AAo": contours["MPA"]})

    comparison = pcflow.compare(a, b)
    paired = {(pair.study, pair.vessel) for pair in comparison.pairs if pair.scores}
    assert paired == {("renamed", "AAo"), ("renamed", "MPA"), ("case2", "AAo")}
    notes = "\n".join(f"{label}: {text}" for label, text in comparison.notes)
    for words in [
        "case0: Only B has this study",
        "case2: Only A has SVC",
        "case3: AAo of A is on a scan that the other side lacks",
        "is not valid JSON",
        "case5: The contours of AAo have changed",
    ]:
        assert words in notes
    with pytest.raises(pcflow.PCFlowError, match="series UIDs differ"):
        pcflow.compare(b / "case0", b / "case1")


def test_results_without_contours_and_contours_without_results(readers, tmp_path):
    copies = [shutil.copy(f / "case0/results.json", tmp_path / f"{f.name}.json") for f in readers]
    pair = pcflow.compare(*copies).pairs[0]
    assert not pair.scores
    assert pair.values["net_ml"] == pytest.approx((40.5, 50), rel=1e-4)
    pair = pcflow.compare(*(folder / "case0/contours.json" for folder in readers)).pairs[0]
    assert pair.values == {"mean_area_mm2": pytest.approx((0.81 * 313.65, 313.65), rel=1e-4)}


@pytest.mark.parametrize("kind", ["nrrd", "nifti"])
def test_exported_masks_match_their_contours_and_give_their_flow(tmp_path, kind):
    scan, contours = study(0)
    scan = pcflow.load(write_dicom(scan, tmp_path / "dicom"))
    save(scan, contours, tmp_path / "ours", masks=kind)
    comparison = pcflow.compare(tmp_path / "ours", tmp_path / "ours/masks", images=tmp_path)
    assert comparison.scores[ALL]["dice"].tolist() == [1, 1]
    assert comparison.agreements["net_ml"][ALL].b == pytest.approx([50, 75], rel=0.02)


def test_an_experts_unnamed_labels_on_some_frames_pair_by_overlap(readers, tmp_path):
    scan, contours = study(1)
    labels = both_labels(scan, contours)
    labels[3:] = 0
    write_mask(labels, scan, tmp_path / "case1.nii.gz")
    comparison = pcflow.compare(readers[1], tmp_path)
    assert [(p.study, p.names, p.frames, p.scores["dice"]) for p in comparison.pairs] == [
        ("case1", ("AAo", "Label 2"), 3, 1),
        ("case1", ("MPA", "Label 1"), 3, 1),
    ]
    assert ("case1", "AAo is drawn on both sides in only 3 of 8 frames.") in comparison.notes


def test_masks_of_different_studies_in_one_folder_never_meet(tmp_path):
    scan, contours = study(0)
    labels = both_labels(scan, contours)
    for side, shifts in {"a": [0, 2], "b": [2, 0, 0]}.items():
        for number, shift in enumerate(shifts):
            write_mask(np.roll(labels, shift, axis=1), scan, tmp_path / side / f"s{number}.nrrd")
    comparison = pcflow.compare(tmp_path / "a", tmp_path / "b")
    assert [pair.study for pair in comparison.pairs] == ["s0", "s0", "s1", "s1"]
    assert comparison.scores[ALL]["dice"].max() < 0.9
    assert comparison.notes == [("s2", "Only B has this study.")]


def test_a_mask_on_other_pixels_is_refused(readers, tmp_path):
    scan, contours = plugs({"AAo": 50}, frames=8, spacing_mm=(1.0, 1.0))
    write_mask(lumen_labels(scan, contours["AAo"]), scan, tmp_path / "AAo.nrrd")
    with pytest.raises(pcflow.PCFlowError, match="pixel spacings"):
        pcflow.compare(readers[0] / "case0", tmp_path / "AAo.nrrd")


def test_a_mask_with_no_pixel_size_takes_the_other_sides_or_has_no_area(tmp_path):
    scan, contours = plugs({"AAo": 50}, frames=8, spacing_mm=(1.5, 2.0))
    labels = lumen_labels(scan, contours["AAo"])
    unsized = write_unsized_mask(labels, tmp_path / "AAo.nrrd")
    write_mask(labels, scan, sized := tmp_path / "sized/AAo.nrrd")
    for sides in [(unsized, sized), (sized, unsized)]:
        (pair,) = pcflow.compare(*sides).pairs
        assert pair.values["mean_area_mm2"] == pytest.approx([3 * labels[0].sum()] * 2)
    comparison = pcflow.compare(unsized, unsized)
    assert [(pair.scores["dice"], pair.values) for pair in comparison.pairs] == [(1, {})]
    assert "no pixel size" in comparison.notes[0][1]
    with pytest.raises(pcflow.PCFlowError, match="pixel spacings"):
        pcflow.compare(sized, write_unsized_mask(labels[:, :-1], tmp_path / "cropped.nrrd"))
