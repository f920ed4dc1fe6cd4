"""What the pixels rule out; and, as much, the sound scans that they must not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pcflow import PCFlowError, load
from pcflow.reading import MissingFactError, scan_from_arrays
from pcflow.simulation import chest_case, random_case, simulate
from pcflow.simulation.dicom import dicom_datasets, write_dicom
from Testing.reading.exports import assert_same_flow, datasets, of_role, saved, small_scan


@cache
def chest():
    return simulate(replace(chest_case(4), frame_count=12)).scan


@pytest.fixture(params=["simulated", "real"])
def scan(request):
    return chest() if request.param == "simulated" else request.getfixturevalue("real_cine")


def reread(scan, magnitude=None, velocity=None, **changes):
    facts = {"venc_cm_s": scan.venc_cm_s, "rr_ms": scan.rr_ms, "cm_s_per_unit": 1} | changes
    return scan_from_arrays(
        scan.magnitude if magnitude is None else magnitude,
        scan.velocity if velocity is None else velocity,
        spacing_mm=scan.spacing_mm,
        times_ms=scan.times_ms,
        **facts,
    )


@pytest.mark.parametrize("factor", [0.05, 0.3, 0.5, 0.8, 1.25, 2])
def test_air_refuses_a_wrong_scale_or_venc(scan, factor):
    with pytest.raises(MissingFactError, match=r"air spans.*--scale"):
        reread(scan, cm_s_per_unit=factor)
    with pytest.raises(MissingFactError, match=r"air spans.*--venc"):
        reread(scan, venc_cm_s=scan.venc_cm_s / factor if factor > 0.2 else 1000)


def test_air_refuses_a_wrong_zero(scan):
    with pytest.raises(MissingFactError, match="--zero"):
        reread(scan, zero_value=scan.venc_cm_s / 2)


@pytest.mark.parametrize("percentile", [10, 30, 50, 70, 80, 90])
def test_a_mask_that_changes_with_each_frame_is_no_damage(scan, percentile):
    is_kept = scan.magnitude > np.percentile(scan.magnitude, percentile)
    reread(scan, velocity=scan.velocity * is_kept)
    reread(scan, scan.magnitude * is_kept, scan.velocity * is_kept)


def test_what_scanners_and_people_do_to_sound_images_passes(scan):
    magnitude, velocity, venc_cm_s = scan.magnitude, scan.velocity, scan.venc_cm_s
    reread(scan, velocity=velocity + 0.04 * venc_cm_s)  # a corrected background
    reread(scan, velocity=ndimage.uniform_filter(velocity, (1, 3, 3)))
    reread(scan, velocity=ndimage.median_filter(velocity, (1, 3, 3)))
    reread(scan, velocity=(velocity + np.roll(velocity, 1, axis=0)) / 2)  # shared views
    unwrapped = np.unwrap(velocity, period=2 * venc_cm_s, axis=0)
    reread(scan, velocity=np.where(abs(unwrapped) < 3 * venc_cm_s, unwrapped, velocity))
    reread(scan, velocity=np.round(velocity / 2), cm_s_per_unit=2)
    reread(scan, np.minimum(magnitude, np.percentile(magnitude, 85)))  # saturated
    reread(scan, *(ndimage.zoom(images, (1, 2, 2), order=1) for images in (magnitude, velocity)))
    rows, columns = scan.image_shape
    for y in range(0, rows - 24, 12):
        crop = np.s_[:, y : y + 24, columns // 2 - 12 : columns // 2 + 12]
        if np.abs(velocity[crop]).max() > 0.05 * venc_cm_s:
            reread(scan, magnitude[crop], velocity[crop])


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("snr", [5, 35, np.inf])
def test_simulated_scans_pass(seed, snr):
    reread(simulate(replace(random_case(seed), frame_count=8, snr=snr)).scan)


def test_the_real_tube_and_fluid_pass(data_folder):
    facts = {"spacing_mm": (0.5, 0.89), "rr_ms": 1000, "cm_s_per_unit": 1, "frame_interval_ms": 50}
    tube = np.load(data_folder / "tube" / "tube.npz")
    planes = [(tube[f"venc{v}_magnitude"], tube[f"venc{v}_velocity_cm_s"], v) for v in (4, 20)]
    for path in sorted((data_folder / "csf").glob("*.npz")):
        planes.append((np.load(path)["anatomy"], np.load(path)["velocity_cm_s"], 6))
    for still, velocity, venc_cm_s in planes:
        magnitude = np.broadcast_to(still, velocity.shape)
        scan_from_arrays(magnitude, velocity, venc_cm_s=venc_cm_s, **facts)


def test_a_frame_at_rest_in_images_without_noise_passes():
    y, x = np.indices((36, 40))
    profile = np.clip(1 - ((x - 20) ** 2 + (y - 18) ** 2) / 200, 0, None)
    velocity = 90 * np.sin(np.arange(10) * np.pi / 5)[:, None, None] * profile
    reread(small_scan(), np.broadcast_to(1.0 + 99 * (profile > 0), velocity.shape), velocity)


@given(frame=st.integers(0, 11), place=st.floats(0.35, 0.65), value=st.sampled_from([-1, 0, 1]))
def test_one_lost_sector_across_the_chest_is_found(frame, place, value):
    velocity = chest().velocity.copy()
    start = int(place * velocity[0].size)
    velocity[frame].flat[start : start + 256] = value * chest().venc_cm_s
    with pytest.raises(PCFlowError, match=f"Frame {frame} of the phase is damaged"):
        reread(chest(), velocity=velocity)


@pytest.mark.parametrize("dialect", ["philips", "united-imaging", "ge", "enhanced"])
def test_air_checks_a_venc_that_overrules_the_files(dialect, tmp_path):
    write_dicom(small_scan(), tmp_path, dialect=dialect)
    with pytest.raises(MissingFactError, match="air spans"):
        load(tmp_path, venc_cm_s=100)
    assert_same_flow(load(tmp_path, venc_cm_s=150), small_scan())


def test_air_that_disagrees_with_a_header_is_doubted_or_refused(tmp_path):
    write_dicom(small_scan(velocity=small_scan().velocity / 2), tmp_path / "half")
    for facts in ({}, {"venc_cm_s": 150}):
        assert "air spans -7" in load(tmp_path / "half", **facts).warnings[0].message
    files = datasets("ge")
    for dataset in files[:10]:  # cm/s, where GE has mm/s
        dataset.PixelData = (dataset.pixel_array // 10).tobytes()
    with pytest.raises(MissingFactError, match="air spans"):
        load(saved(files, tmp_path / "tenth"))
    assert_same_flow(load(tmp_path / "tenth", cm_s_per_unit=1), small_scan(), tolerance_cm_s=1.1)


def ge_with(folder, dialect, scan=None, *, flags, per_radian=None, shrink=1):
    files = dicom_datasets(scan or small_scan(), dialect=dialect)
    for index, dataset in enumerate(files):
        dataset[0x0043, 0x1032].value = flags
        dataset[0x0019, 0x10E2].value = per_radian or dataset[0x0019, 0x10E2].value
        dataset.PixelData = (dataset.pixel_array // (shrink if index < 10 else 1)).tobytes()
    return saved(files, folder)


def test_the_pixels_settle_whether_ge_weighted_its_phase(tmp_path):
    scan = load(ge_with(tmp_path, "ge", flags=2))
    assert_same_flow(scan, small_scan())
    assert any("pixels show that it was not" in warning.message for warning in scan.warnings)
    with pytest.raises(PCFlowError, match="too large"):
        load(ge_with(tmp_path, "ge", flags=2, per_radian="3"))
    for shrink in (1, 20):
        with pytest.raises(PCFlowError, match="private tags"):
            load(ge_with(tmp_path, "ge-weighted", flags=0, shrink=shrink))


@pytest.mark.parametrize(("dialect", "unit"), [("philips", "mm/s"), ("united-imaging", "m/s")])
def test_a_rescaling_in_another_speed_is_converted(dialect, unit, tmp_path):
    files, per_cm_s = datasets(dialect), {"mm/s": 10, "m/s": 0.01}[unit]
    for dataset in of_role(files, "P"):
        dataset.remove_private_tags()
        dataset.RescaleType = unit
        for keyword in ("RescaleSlope", "RescaleIntercept"):
            dataset[keyword].value = f"{dataset[keyword].value * per_cm_s:.9g}"
    assert_same_flow(load(saved(files, tmp_path)), small_scan())
