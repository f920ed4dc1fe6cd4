"""Every way in: folders, the DICOM browser, cines in the scene, saved results."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
import slicer

import pcflow
from pcflow.cli import main
from pcflow.outputs import read_results
from pcflow.scene import images, workspace
from pcflow.simulation.dicom import dicom_datasets, write_datasets, write_dicom
from Testing.host import dicom_browser, mouse
from Testing.scene import cases


def without_venc(folder, series_number=3, **identity):
    """Siemens files from which every mention of the VENC is gone."""
    datasets = dicom_datasets(cases.scan(**identity), series_number=series_number)
    for dataset in datasets:
        dataset.remove_private_tags()
        dataset.SequenceName = "fl2d1"
    write_datasets(datasets, folder)
    return folder


def assert_is_the_oblique_scan(scan):
    np.testing.assert_allclose(np.abs(scan.velocity), np.abs(cases.scan().velocity), atol=0.1)
    np.testing.assert_allclose(
        scan.affine[:, [0, 1, 3]], cases.scan().affine[:, [0, 1, 3]], atol=0.01
    )
    np.testing.assert_allclose(scan.times_ms, cases.scan().times_ms)


def test_the_demo_opens_by_one_button(user):
    mouse.press(user.ui.demoButton)
    assert "Demo" in user.ui.scanSelector.currentText
    assert user.panel.vessels.placing.is_active


def test_a_folder_without_flow_says_so(user, tmp_path):
    user.open_folder(tmp_path)
    assert "No flow scan" in user.message
    user.open_folder("")  # cancelled
    assert user.message.startswith("Open a folder")


def test_a_missing_venc_is_asked_for_scan_by_scan(user, tmp_path):
    without_venc(tmp_path)
    without_venc(tmp_path, series_number=13)
    broken = write_dicom(cases.scan(), tmp_path, series_number=23)
    broken[-4].unlink()
    user.open_folder(tmp_path)
    choices = user.ui.choiceList
    assert (choices.count, workspace().scans) == (3, [])
    assert "Cannot be opened" in choices.item(2).text()
    for row in range(3):
        mouse.click_item(choices, choices.item(row))
    mouse.press(user.ui.choiceButton)

    assert "Series 3" in user.message
    assert [name for name, field in user.panel.opening.fields.items() if field.visible] == [
        "venc_cm_s"
    ]
    for text, complaint in [
        ("", "VENC"),
        ("fast", "plain number"),
        ("1,500", "plain"),
        ("-3", "zero"),
    ]:
        user.state(venc_cm_s=text)
        assert complaint in user.message
    user.state(venc_cm_s=" 150,0 ")
    assert_is_the_oblique_scan(user.scan.scan)

    assert "Series 13" in user.message
    assert user.panel.opening.fields["venc_cm_s"].text == ""
    user.state(venc_cm_s="300")
    assert [one.scan.venc_cm_s for one in workspace().scans] == [150, 300]
    assert not user.ui.factsFrame.visible


def cine_in_scene(name, frames, *, unit):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    sequence.SetIndexUnit(unit)
    volume = slicer.vtkMRMLScalarVolumeNode()
    for index, frame in enumerate(frames):
        images.fill_volume(volume, cases.scan(), frame)
        sequence.SetDataNodeAtValue(volume, str(index))
    return sequence


def test_cines_in_the_scene_open_once_their_facts_are_given(user):
    user.open_other("Magnitude and phase")
    assert "Add Data" in user.message
    # Slicer calls a sequence's index seconds unless told otherwise, even if it only counts.
    cine_in_scene("phase", np.round(cases.scan().velocity / 150 * 4096).astype("i2"), unit="s")
    cine_in_scene("anatomy", cases.scan().magnitude, unit="s")
    user.open_other("Magnitude and phase")
    user.state(venc_cm_s="150", cm_s_per_unit=str(150 / 4096), rr_ms="860")
    assert "time between frames" in user.message
    user.state(frame_interval_ms="43")
    assert "swapped" in user.message
    mouse.choose(user.ui.magnitudeSelector, "anatomy")
    mouse.choose(user.ui.phaseSelector, "phase")
    user.state()
    assert_is_the_oblique_scan(user.scan.scan)


def test_a_volume_whose_third_axis_is_time_is_a_cine(user):
    volumes = []
    for frames in (cases.scan().magnitude, cases.scan().velocity):
        volumes.append(slicer.mrmlScene.AddNewNodeByClass("vtkMRMLScalarVolumeNode"))
        images.fill_volume(volumes[-1], cases.scan(), frames[0])
        slicer.util.updateVolumeFromArray(volumes[-1], frames)
    logic = slicer.util.getModuleLogic("PCFlowSegmentation")
    facts = {"venc_cm_s": 150, "cm_s_per_unit": 1, "rr_ms": 860, "frame_interval_ms": 43}
    assert_is_the_oblique_scan(logic.flow_scan(logic.open_sequences(*volumes, **facts)).scan)
    volumes[0].SetOrigin(0, 0, 0)
    with pytest.raises(pcflow.PCFlowError, match="different places"):
        logic.open_sequences(*volumes, **facts)


@pytest.mark.parametrize("picked", [{1, 3}, {3}], ids=["both series", "the phase alone"])
def test_the_dicom_browser_opens_the_pair_once(user, dicom_folder, picked):
    user.desktop.select("DICOM")
    winners = dicom_browser.load(dicom_folder, picked)
    assert len(winners) == len(picked)
    assert min(loadable.confidence for loadable in winners) > dicom_browser.BEST_RIVAL
    user.desktop.settle()
    (flow_scan,) = workspace().scans
    assert_is_the_oblique_scan(flow_scan.scan)
    assert user.message.startswith("Click inside")


def test_the_dicom_browser_leaves_other_series_alone(user, dicom_folder):
    assert dicom_browser.load(dicom_folder, {1}) == []


def test_the_dicom_browser_hands_a_question_to_the_panel(user, tmp_path):
    user.desktop.select("DICOM")
    dicom_browser.load(without_venc(tmp_path), {1, 3})
    user.desktop.settle()
    user.state(venc_cm_s="150")
    assert len(workspace().scans) == 1
    assert not user.ui.factsFrame.visible


def test_a_phantom_is_chosen_by_its_folder(reader, tmp_path):
    scan = cases.scan(series_uid="", patient_id="PHANTOM")
    still = replace(scan, magnitude=scan.magnitude * 0 + 200, velocity=scan.velocity * 0 - 1.5)
    write_dicom(still, tmp_path)
    reader.answer(tmp_path)
    mouse.choose(reader.ui.offsetBox, "Choose a phantom")
    assert reader.ui.offsetBox.currentText == "Phantom scan"
    assert abs(reader.scan.result.vessels["AAo"].offset_cm_s) == pytest.approx(1.5, abs=0.05)
    assert len(workspace().scans) == 1

    reader.save(tmp_path / "out")
    saved_ml = cases.net_volumes(reader.scan)
    mouse.choose(reader.ui.offsetBox, "Fit to static tissue (default)")
    reader.open_other("Saved results", tmp_path / "out")
    assert "phantom scan was not found" in reader.message
    assert f"was saved as {saved_ml['AAo']:.2f} ml" in reader.message


def test_saved_results_ask_for_their_images_and_keep_their_settings(user, dicom_folder, tmp_path):
    options = ["--no-report", "--no-unwrap", "--flip", "SVC", "--height", "150", "--rr", "900"]
    for name in ("AAo", "SVC"):
        options += ["--seed", f"{name}={cases.click(name).x},{cases.click(name).y}"]
    assert main(["analyze", str(dicom_folder), "--out", str(tmp_path), *options]) == 0
    saved = read_results(tmp_path)

    user.open_other("Saved results", tmp_path, "")
    assert "were not found" in user.message
    user.open_other("Saved results", tmp_path, dicom_folder)
    assert user.message.startswith("Play to")
    assert cases.net_volumes(user.scan) == {n: v["net_ml"] for n, v in saved["vessels"].items()}
    user.drag_inwards("AAo")
    user.save(tmp_path)
    assert read_results(tmp_path)["vessels"]["AAo"]["edited_frames"] == [user.scan.frame]
    assert read_results(tmp_path)["settings"] == saved["settings"]


def test_a_batchs_studies_open_for_correction_even_those_that_failed(user, dicom_folder, tmp_path):
    cohort, out = tmp_path / "cohort", tmp_path / "out"
    shutil.copytree(dicom_folder, cohort / "a")
    without_venc(cohort / "b", patient_id="OTHER", study_uid="1.2.3")
    batch = ["batch", str(cohort), "--out", str(out), "--jobs", "1", "--no-report"]
    main(batch)
    assert not (out / "b" / "results.json").exists()

    user.open_other("Saved results", out / "a")
    saved = read_results(out / "a")["vessels"]
    assert cases.net_volumes(user.scan) == {name: v["net_ml"] for name, v in saved.items()}
    user.drag_inwards(next(iter(saved)))
    corrected = cases.net_volumes(user.scan)
    user.save(user.scan.results_folder)

    user.open_other("Saved results", out / "b")
    user.state(venc_cm_s="150")
    user.mark("AAo")
    user.save(user.scan.results_folder)

    main(batch)
    with (out / "summary.csv").open(encoding="utf-8-sig") as file:
        rows = {(row["study"], row["vessel"]): row["net_ml"] for row in csv.DictReader(file)}
    expected = {("a", name): net_ml for name, net_ml in corrected.items()}
    expected["b", "AAo"] = cases.net_volumes(user.scan)["AAo"]
    assert {key: float(text) for key, text in rows.items()} == pytest.approx(expected, abs=0.01)


def test_saved_contours_open_on_their_own_scan_only(reader, tmp_path):
    reader.drag_inwards("AAo")
    reader.save(tmp_path)
    saved = cases.net_volumes(reader.scan)
    mouse.press(reader.ui.deleteButton)
    reader.open_other("Saved contours", tmp_path / "contours.json")
    assert cases.net_volumes(reader.scan) == saved

    workspace().add(cases.scan(series_uid="1.2.3.4"))
    reader.open_other("Saved contours", tmp_path / "contours.json")
    assert "another scan" in reader.message
    assert cases.net_volumes(reader.scan) == {}


def test_saved_results_replace_newer_corrections_only_if_the_user_agrees(reader, tmp_path):
    reader.drag_inwards("AAo")
    reader.ui.reportBox.checked = False
    reader.save(tmp_path)
    saved = cases.net_volumes(reader.scan)
    reader.open_other("Saved results", tmp_path)  # nothing is at stake, so nothing is asked
    reader.drag_inwards("AAo")
    corrected = cases.net_volumes(reader.scan)
    assert corrected != saved
    for source in (("Saved results", tmp_path), ("Saved contours", tmp_path / "contours.json")):
        reader.open_other(*source, False)
        assert "your corrections to AAo" in reader.desktop.dialogs.asked[-1]
        assert cases.net_volumes(reader.scan) == corrected
    reader.open_other("Saved results", tmp_path, True)
    assert cases.net_volumes(reader.scan) == saved
