"""NIfTI and NRRD: scans as pairs of files, and label masks."""

import contextlib
import gzip
import shutil
import struct
import subprocess
import tracemalloc

import numpy as np
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st

from pcflow import PCFlowError, find, load
from pcflow.reading import MissingFactError, read_masks, scan_from_arrays
from pcflow.reading.volumes import utf8_file_names
from pcflow.simulation.dicom import dicom_datasets
from pcflow.values import polygons
from Testing.outputs.made import write_unsized_mask
from Testing.reading.exports import (
    VOLUME_FACTS,
    assert_same_flow,
    saved,
    small_scan,
    tilted,
    write_pair,
)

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


def nrrd_pair(folder, fields):
    for name, images in (("mag", SCAN.magnitude), ("phase", PHASE)):
        header = "NRRD0005\ntype: short\ndimension: 3\nsizes: 40 36 10\nendian: little\n"
        header += f"encoding: raw\n{fields}\n"
        (folder / f"{name}.nrrd").write_bytes(header.encode() + images.astype("<i2").tobytes())
    return folder


def in_space(x, y, unit):
    steps = f"space: LPS\nspace directions: ({x},0,0) (0,{y},0) (0,0,{y})\n"
    return f'{steps}space units: "{unit}" "{unit}" "{unit}"\n'


@pytest.mark.parametrize(
    ("fields", "spacing_mm"),
    [
        ("", None),
        ("spacings: nan nan 87\n", None),
        ("spacings: 1.5 nan 87\n", None),
        ("spacings: 0.0015 0.00125 87\n", None),
        (in_space(1, 1, "mm"), None),
        (in_space(1.5, 1.25, "inch"), None),
        ("spacings: 1 1 87\n", (1, 1)),
        ("spacings: 1.5 1.25 nan\n", (1.25, 1.5)),
        ('spacings: 0.15 0.125 87\nunits: "cm" "cm" "ms"\n', (1.25, 1.5)),
        (in_space(1, 1, "mm") + "space origin: (-20,-18,3)\n", (1, 1)),
        (in_space(0.0015, 0.00125, "m"), (1.25, 1.5)),
        (in_space(1500, 1250, "um"), (1.25, 1.5)),
    ],
)
def test_an_nrrd_pixel_size_is_converted_or_asked_for(fields, spacing_mm, tmp_path):
    (entry,) = find(nrrd_pair(tmp_path, fields))
    assert ("--pixel-size" in entry.question) == (spacing_mm is None)
    if spacing_mm:
        assert entry.load(**FACTS).spacing_mm == pytest.approx(spacing_mm)
        return
    with pytest.raises(MissingFactError, match="--pixel-size"):
        entry.load(**FACTS)
    scan = entry.load(pixel_size_mm=(1.25, 1.5), **FACTS)
    assert (scan.spacing_mm, scan.warnings) == ((1.25, 1.5), ())


def test_a_mask_with_no_pixel_size_has_none_but_its_scans(tmp_path):
    scan = load(nrrd_pair(tmp_path, "spacings: 1.5 1.25 nan\n"), **FACTS)
    path = write_unsized_mask(two_labels(), tmp_path / "m.nrrd")
    assert read_masks(path).spacing_mm is None
    assert read_masks(path, scan).spacing_mm == (1.25, 1.5)
    with pytest.raises(PCFlowError, match="not stated"):
        read_masks(write_unsized_mask(two_labels()[:, :-1], path), scan)


def test_masks_follow_a_stated_pixel_size(tmp_path):
    scan = load(nrrd_pair(tmp_path, ""), pixel_size_mm=1.4, **FACTS)
    with utf8_file_names():
        SimpleITK.WriteImage(SimpleITK.GetImageFromArray(two_labels()), str(tmp_path / "m.nrrd"))
    np.testing.assert_array_equal(read_masks(tmp_path / "m.nrrd", scan).labels, two_labels())


@pytest.mark.parametrize("forms", [(0, 0), (1, 0), (1, 1)])
def test_a_nifti_pixel_size_of_zero_is_asked_for(forms, tmp_path):
    write_pair(small_scan(), tmp_path)
    for file in tmp_path.iterdir():
        content = bytearray(file.read_bytes())
        content[80:88], content[252:256] = bytes(8), struct.pack("<2h", *forms)
        file.write_bytes(content)
    with pytest.raises(MissingFactError, match="--pixel-size"):
        load(tmp_path, **VOLUME_FACTS)


@pytest.mark.parametrize("layout", ["third axis", "components"])
def test_nifti_metres_are_converted(layout, tmp_path):
    for name, images in (("mag", SCAN.magnitude), ("phase", PHASE)):
        file = write(images, tmp_path / f"{name}.nii", layout)
        content = bytearray(file.read_bytes())
        for start, count in ((80, 3), (268, 15)):  # pixdim; the qform's offset and the sform
            np.frombuffer(content, "<f4", count, start)[:] /= 1000
        content[123] = 1
        file.write_bytes(content)
    np.testing.assert_allclose(load(tmp_path, **FACTS).affine, SCAN.affine, atol=1e-3)


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd"])
@pytest.mark.parametrize(("kind", "value"), [("f4", np.nan), ("f8", np.nan), ("f4", -np.inf)])
@pytest.mark.parametrize("victim", ["mag", "phase"])
def test_values_that_are_no_numbers_are_refused(suffix, kind, value, victim, tmp_path):
    images = {"mag": SCAN.magnitude.astype(kind), "phase": PHASE.astype(kind)}
    for name in images:
        write(images[name], tmp_path / f"{name}{suffix}")
    assert_same_flow(load(tmp_path, **FACTS), SCAN)
    images[victim][-1, -1, -1] = value
    write(images[victim], tmp_path / f"{victim}{suffix}")
    with pytest.raises(PCFlowError, match="NaN or infinity"):
        load(tmp_path, **FACTS)


@pytest.mark.parametrize("suffix", [".nii.gz", ".nrrd"])
def test_damage_inside_a_compressed_volume_is_refused(suffix, tmp_path):
    write_pair(SCAN, tmp_path, suffix)
    file = tmp_path / f"phase{suffix}"
    if suffix == ".nrrd":
        header, pixels = file.read_bytes().split(b"\n\n", 1)
        file.write_bytes(header.replace(b": raw", b": gzip") + b"\n\n" + gzip.compress(pixels))
    assert_same_flow(load(tmp_path, **VOLUME_FACTS), SCAN)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 0x10
    file.write_bytes(content)
    with pytest.raises(PCFlowError, match=f"phase{suffix} is damaged"):
        load(tmp_path, **VOLUME_FACTS)


def test_a_volume_that_cannot_hold_what_it_claims_is_refused(tmp_path):
    write_pair(SCAN, tmp_path, ".nii.gz")
    file = tmp_path / "mag.nii.gz"
    content = bytearray(gzip.decompress(file.read_bytes()))
    content[42:48] = struct.pack("<3h", 3000, 3000, 50)
    file.write_bytes(gzip.compress(content))
    tracemalloc.start()
    with pytest.raises(PCFlowError, match=r"mag\.nii\.gz claims.*too small"):
        load(tmp_path, **VOLUME_FACTS)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2e7


@settings(max_examples=150)
@given(suffix=st.sampled_from([".nii", ".nrrd"]), random=st.randoms(use_true_random=True))
def test_random_bytes_in_a_header_raise_nothing_else(suffix, random, tmp_path_factory):
    write_pair(SCAN, folder := tmp_path_factory.mktemp("bytes"), suffix)
    file = random.choice(sorted(folder.iterdir()))
    content = bytearray(file.read_bytes())
    for _ in range(random.randint(1, 4)):
        content[random.randrange(len(content) - 4 * PHASE.size)] = random.randrange(256)
    file.write_bytes(content)
    with contextlib.suppress(PCFlowError):
        load(folder, **VOLUME_FACTS)


def test_a_large_and_nearly_empty_mask_is_read(tmp_path):
    labels = np.zeros((70, 500, 500), np.uint8)
    labels[:, 5:9, 5:9] = 1
    assert read_masks(write(labels, tmp_path / "mask.nii.gz")).labels.sum() == 70 * 16


def converted(files, folder, *flags):
    if shutil.which("dcm2niix") is None:
        pytest.skip("needs dcm2niix")
    (folder / "nifti").mkdir()
    command = ["dcm2niix", *flags, "-o", folder / "nifti", saved(files, folder / "dicom")]
    subprocess.run(command, check=True, capture_output=True)
    return folder / "nifti"


def assert_same_when_flipped(loaded, scan):
    """dcm2niix stores the rows from the last to the first."""
    np.testing.assert_allclose(loaded.magnitude[:, ::-1], scan.magnitude, atol=0.5)
    np.testing.assert_allclose(loaded.velocity[:, ::-1], scan.velocity, atol=0.1)


@pytest.mark.parametrize("pattern", ["%f_%p_%t_%s", "%s", "%d_%s"])
def test_what_dcm2niix_makes_of_siemens_pairs_up(pattern, tmp_path):
    scans = {3: small_scan(1), 6: small_scan(2), 9: small_scan(3)}
    files = [f for n, scan in scans.items() for f in dicom_datasets(scan, series_number=n)]
    folder = converted([f for f in files if f.SeriesNumber != 7], tmp_path, "-f", pattern)
    for entry, scan in zip(find(folder), [scans[3], scans[6]], strict=True):
        assert_same_when_flipped(entry.load(**FACTS), scan)
    with pytest.raises(MissingFactError, match="--magnitude"):
        load(next(folder.glob("*9_ph.nii")), **FACTS)


@pytest.mark.parametrize("by_turns", [False, True])
def test_our_advice_for_philips_gives_files_that_load(by_turns, tmp_path):
    files = dicom_datasets(small_scan(), dialect="philips")
    for index, dataset in enumerate(files * by_turns):
        dataset.InstanceNumber = 1 + 3 * (index % 10) + index // 10
    (tmp_path / "plain").mkdir()
    advice = find(converted(files, tmp_path / "plain"))[0].problem.rstrip(".")
    folder = converted(files, tmp_path, *advice.partition("dcm2niix ")[2].split())
    assert_same_when_flipped(load(folder, **VOLUME_FACTS), small_scan())


def test_twice_the_frames_of_one_anatomy_are_not_halved(tmp_path):
    write(PHASE, tmp_path / "phase.nii")
    write(np.concatenate([SCAN.magnitude] * 2), tmp_path / "mag.nii")
    with pytest.raises(PCFlowError, match="differ in size"):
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
