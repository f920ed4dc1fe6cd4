from dataclasses import replace

import numpy as np
import pytest

from pcflow import Contours, measure
from pcflow.values.polygons import from_polar
from Testing.tubes import grown, pulsatile_tube


@pytest.mark.parametrize("bluntness", [2, 8, 100])
@pytest.mark.parametrize("sign", [1, -1])
def test_without_noise_it_is_the_plain_maximum(bluntness, sign):
    flow = measure(*pulsatile_tube(sign * 100, bluntness=bluntness))
    assert flow.peak_velocity_cm_s == pytest.approx(100, rel=0.005)
    assert flow.peak_backward_velocity_cm_s == pytest.approx(0, abs=0.01)


def test_noise_does_not_inflate_plug_flow():
    scan, contours = pulsatile_tube(bluntness=12, noise=0.1)
    assert scan.velocity[:, 20:29, 20:29].max() > 108
    assert measure(scan, contours).peak_velocity_cm_s == pytest.approx(100, rel=0.04)


@pytest.mark.parametrize("signal_left", [1.0, 0.3])
def test_a_narrow_jet_is_not_flattened(signal_left):
    scan, contours = pulsatile_tube(30, noise=0.015)
    rows, columns = np.indices(scan.image_shape)
    jet = np.exp(-((np.hypot(rows - 24, columns - 28) / 1.6) ** 2))
    velocity, magnitude = scan.velocity.copy(), scan.magnitude.copy()
    velocity[3] += jet * (140 - 30 * 0.75)
    magnitude[3] *= 1 - (1 - signal_left) * (jet > 0.3)
    flow = measure(replace(scan, velocity=velocity, magnitude=magnitude), contours)
    assert flow.peak_velocity_cm_s == pytest.approx(140, rel=0.05)


@pytest.mark.parametrize("column", [31, 30, 29])
@pytest.mark.parametrize("wild_cm_s", [145, -145])
def test_a_lone_dim_pixel_is_ignored_even_without_noise(column, wild_cm_s):
    scan, contours = pulsatile_tube(60)
    velocity, magnitude = scan.velocity.copy(), scan.magnitude.copy()
    velocity[:, 24, column], magnitude[:, 24, column] = wild_cm_s, 0.3
    flow = measure(replace(scan, velocity=velocity, magnitude=magnitude), contours)
    assert flow.peak_velocity_cm_s == pytest.approx(60, rel=0.01)
    assert flow.peak_backward_velocity_cm_s < 1


@pytest.mark.parametrize("pixels", [0, 1, 2])
def test_lung_inside_the_contour_is_ignored(pixels):
    scan, contours = pulsatile_tube(60, background=0, noise=0.04)
    flow = measure(scan, grown(contours, pixels))
    assert flow.peak_velocity_cm_s == pytest.approx(60, rel=0.05)
    assert flow.peak_backward_velocity_cm_s < 5


def test_bright_fat_inside_the_contour_does_not_hide_the_blood():
    scan, contours = pulsatile_tube(background=4, noise=0.02)
    assert measure(scan, grown(contours, 1)).peak_velocity_cm_s == pytest.approx(100, rel=0.03)


def test_the_real_aorta_s_wild_wall_pixels_are_ignored(real_cine):
    contours = Contours(from_polar((112, 85), np.full((30, 64), 8.5)))
    coverage = contours.coverage(real_cine)
    speeds = np.abs(coverage.crop(real_cine.velocity))
    assert speeds[coverage.shares > 0.5].max() > 100
    at_centre = np.abs(real_cine.velocity[:, 83:88, 110:115]).max()
    assert measure(real_cine, contours).peak_velocity_cm_s == pytest.approx(at_centre, rel=0.06)


def test_the_frame_that_starts_the_beat_does_not_matter():
    scan, contours = pulsatile_tube(frame_count=40, noise=0.1)
    rolled = {key: np.roll(getattr(scan, key), -6, axis=0) for key in ("magnitude", "velocity")}
    assert measure(replace(scan, **rolled), contours).peak_velocity_cm_s == pytest.approx(
        measure(scan, contours).peak_velocity_cm_s, abs=0.05
    )


def test_interpolated_pixels_do_not_count_as_more_evidence():
    scan, contours = pulsatile_tube(30, bluntness=12, noise=0.1)
    doubled = {
        key: getattr(scan, key).repeat(2, 1).repeat(2, 2) for key in ("magnitude", "velocity")
    }
    fine = replace(scan, spacing_mm=(0.75, 0.75), resolution_mm=(1.5, 1.5), **doubled)
    assert measure(fine, Contours(2 * contours.points + 0.5)).peak_velocity_cm_s == pytest.approx(
        measure(scan, contours).peak_velocity_cm_s, rel=0.02
    )
