import re
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

import pcflow
from pcflow.outputs.masks import file_stems
from pcflow.reading import read_masks
from pcflow.reading.volumes import utf8_file_names
from Testing.host.fixtures import mrml_scene  # noqa: F401
from Testing.outputs.made import RADIUS_MM, plugs

AXES = Rotation.from_euler("xyz", [25, -40, 70], degrees=True).as_matrix()
ORIGIN_MM = np.array([-31.5, 12.25, 80.0])


@pytest.fixture(scope="module")
def result():
    scan, contours = plugs({"AAo": 60}, frames=5)
    scan = replace(scan, placement=pcflow.Placement(ORIGIN_MM, AXES[0], AXES[1]))
    walls = contours["AAo"].points + np.arange(5)[:, None, None] * (0.8, 0)
    return pcflow.analyze(scan, {"AAo": pcflow.Contours(walls)})


def centre_lps_mm(frame):
    return ORIGIN_MM + (20 + frame) * AXES[0] + 21 * AXES[1]


def test_nrrd_opens_in_slicer_as_label_maps_on_the_scan(result, tmp_path, mrml_scene):  # noqa: F811
    import slicer

    pcflow.save(result, tmp_path, report=False, masks="nrrd")
    sequence = mrml_scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    storage = mrml_scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "masks" / "AAo.seq.nrrd"))
    with utf8_file_names():  # desktop Slicer runs in UTF-8 throughout, and plain Python does not
        assert storage.ReadData(sequence)
    assert (sequence.GetIndexName(), sequence.GetIndexUnit()) == ("time", "ms")
    assert [float(sequence.GetNthIndexValue(i)) for i in range(5)] == [0, 200, 400, 600, 800]
    for frame in range(5):
        volume = sequence.GetNthDataNode(frame)
        assert volume.IsA("vtkMRMLLabelMapVolumeNode")
        voxels = np.argwhere(slicer.util.arrayFromVolume(volume))[:, ::-1]
        matrix = slicer.util.vtkMatrixFromArray(np.eye(4))
        volume.GetIJKToRASMatrix(matrix)
        ras_mm = np.array(matrix.MultiplyPoint([*voxels.mean(axis=0), 1])[:3])
        assert ras_mm * (-1, -1, 1) == pytest.approx(centre_lps_mm(frame), abs=0.2)
        assert len(voxels) * 1.5 * 1.25 == pytest.approx(np.pi * RADIUS_MM**2, rel=0.03)


def test_nifti_lies_on_the_scan(result, tmp_path):
    pcflow.save(result, tmp_path, report=False, masks="nifti")
    with utf8_file_names():
        image = sitk.ReadImage(tmp_path / "masks" / "AAo.nii.gz")
    for frame, labels in enumerate(sitk.GetArrayFromImage(image)):
        middle = [*np.argwhere(labels).mean(axis=0)[::-1], float(frame)]
        place = image.TransformContinuousIndexToPhysicalPoint(middle)
        assert place[:3] == pytest.approx(centre_lps_mm(frame), abs=0.2)


@pytest.mark.parametrize("file_format", ["nrrd", "nifti"])
def test_masks_read_back_as_the_same_vessel(result, tmp_path, file_format):
    pcflow.save(result, tmp_path, report=False, masks=file_format)
    (path,) = (tmp_path / "masks").iterdir()
    (contours,) = read_masks(path, result.scan).contours().values()
    centres = result.vessels["AAo"].contours.points.mean(axis=1)
    assert contours.points.mean(axis=1) == pytest.approx(centres, abs=0.3)


@given(st.lists(st.text() | st.sampled_from(["../a", "A", "a", "NUL", "a_2", "C:\\x", "."])))
def test_any_names_give_distinct_plain_file_names(names):
    stems = file_stems(names)
    assert len({stem.casefold() for stem in stems}) == len(names)
    assert all(re.fullmatch(r"\w[\w-]{0,60}", stem) and stem != "NUL" for stem in stems)
