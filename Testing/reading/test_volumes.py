"""NIfTI and NRRD: scans as pairs of files, and label masks."""

import numpy as np
import pytest
import SimpleITK

from pcflow import PCFlowError, find, load
from pcflow.reading import MissingFactError, read_masks, scan_from_arrays
from pcflow.reading.volumes import utf8_file_names
from pcflow.values import polygons
from Testing.reading.exports import assert_same_flow, small_scan, tilted

SCAN = small_scan(placement=tilted(20, 10, 40))
FACTS = {"venc_cm_s": 150, "rr_ms": 870, "frame_interval_ms": 87, "cm_s_per_unit": 150 / 4096}
PHASE = np.round(SCAN.velocity / 150 * 4096).astype(np.int16)


def write(images, path, layout="third axis", flip=False, **fields):
    def placed(array, is_vector=False):
        image = SimpleITK.GetImageFromArray(array, isVector=is_vector)
        axes = SCAN.affine[:3, :3]
        image.SetSpacing(np.linalg.norm(axes, axis=0).tolist())
        image.SetDirection((axes / np.linalg.norm(axes, axis=0)).ravel().tolist())
        image.SetOrigin(SCAN.placement.origin_mm)
        return image[:, ::-1] if flip else image

    if layout == "third axis":
        image = placed(images)
    elif layout == "components":
        image = placed(np.moveaxis(images, 0, -1)[None].copy(), is_vector=True)
    else:
        order = (2, 0, 1) if layout == "slice axis first" else (0, 1, 2)
        image = SimpleITK.JoinSeries(
            [SimpleITK.PermuteAxes(placed(f[None]), order) for f in images]
        )
    for key, value in fields.items():
        image.SetMetaData(key, value)
    plain = path.with_name("plain" + "".join(path.suffixes))
    with utf8_file_names():
        SimpleITK.WriteImage(image, str(plain))
    return plain.rename(path)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize("layout", ["third axis", "fourth axis", "slice axis first", "components"])
def test_a_pair_loads_with_the_stated_facts(suffix, layout, tmp_path):
    write(PHASE, tmp_path / f"débit_ph{suffix}", layout)
    write(SCAN.magnitude, tmp_path / f"débit{suffix}", layout, flip=True)
    loaded = load(tmp_path, **FACTS)
    assert_same_flow(loaded, SCAN)
    np.testing.assert_allclose(loaded.affine, SCAN.affine, atol=1e-4)


def test_two_files_that_could_be_the_magnitude_are_asked_about(tmp_path):
    for name in ("flow_ph", "flow_mod", "flow_mag", "flow_ph_rois"):
        write(PHASE, tmp_path / f"{name}.nii")
    with pytest.raises(MissingFactError, match="--magnitude"):
        load(tmp_path, **FACTS)


def test_all_that_is_missing_is_asked_for(tmp_path):
    phase, magnitude = write(PHASE, tmp_path / "a.nii"), write(SCAN.magnitude, tmp_path / "b.nii")
    assert "--magnitude" in find(phase)[0].question
    with pytest.raises(MissingFactError) as raised:
        load(phase, magnitude_file=magnitude, venc_cm_s=150)
    assert set(raised.value.facts) == {"rr_ms", "cm_s_per_unit", "frame_interval_ms"}
    assert_same_flow(load(phase, magnitude_file=magnitude, **FACTS), SCAN)
    with pytest.raises(PCFlowError, match="swapped"):
        load(magnitude, magnitude_file=phase, **FACTS)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
def test_a_truncated_volume_is_refused(suffix, tmp_path):
    write(SCAN.magnitude, tmp_path / f"mag{suffix}")
    phase = write(PHASE, tmp_path / f"phase{suffix}")
    phase.write_bytes(phase.read_bytes()[:-500])
    with pytest.raises(PCFlowError, match=f"phase{suffix} is damaged or cut short"):
        load(tmp_path, **FACTS)


def test_a_claimed_size_and_several_slices_are_refused(tmp_path):
    for sizes, message in (
        ("4000 4000 1 4000", "past the limit"),
        ("40 36 5 10", "several slices"),
    ):
        header = f"NRRD0004\ntype: uint8\ndimension: 4\nsizes: {sizes}\nencoding: raw\n\n"
        (tmp_path / "phase.nrrd").write_text(header)
        with pytest.raises(PCFlowError, match=message):
            load(tmp_path, **FACTS)


def test_unsigned_phase_needs_its_zero():
    stored = PHASE + 4096
    with pytest.raises(MissingFactError, match="--zero"):
        scan_from_arrays(SCAN.magnitude, stored, spacing_mm=(1.25, 1.5), **FACTS)
    scan = scan_from_arrays(
        SCAN.magnitude,
        stored,
        spacing_mm=(1.25, 1.5),
        placement=SCAN.placement,
        zero_value=4096,
        **FACTS,
    )
    assert_same_flow(scan, SCAN)


def two_labels():
    labels = np.zeros(SCAN.magnitude.shape, np.uint8)
    labels[:, 4:10, 20:30], labels[:, 20:28, 5:9] = 1, 5
    return labels


def test_masks_are_turned_on_to_the_scan_and_named(tmp_path):
    names = {"Segment0_LabelValue": "5", "Segment0_Name": "DAo"}
    path = write(two_labels(), tmp_path / "masks.seg.nrrd", flip=True, **names)
    np.testing.assert_array_equal(read_masks(path).labels, two_labels()[:, ::-1])
    contours = read_masks(path, SCAN).contours()
    assert list(contours) == ["Label 1", "DAo"]
    np.testing.assert_allclose(
        polygons.centroid(contours["DAo"].points), [[6.5, 23.5]] * 10, atol=0.02
    )
    np.testing.assert_allclose(polygons.signed_area(contours["DAo"].points), 32)


def test_masks_of_another_scan_and_images_are_refused(tmp_path):
    path = write(two_labels(), tmp_path / "masks.nii.gz")
    with pytest.raises(PCFlowError, match="does not lie on the scan's pixels"):
        read_masks(path, small_scan())
    with pytest.raises(PCFlowError, match="10 frames but the scan has 8"):
        read_masks(path, small_scan(frames=8))
    with pytest.raises(PCFlowError, match="not a label mask"):
        read_masks(write(PHASE, tmp_path / "phase.nii"))
