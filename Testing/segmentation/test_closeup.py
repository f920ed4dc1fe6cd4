import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import pcflow
from pcflow.segmentation.closeup import MAX_CELLS, Closeup, sample
from pcflow.values import polygons

spacings_mm = st.tuples(st.floats(0.6, 2.5), st.floats(0.6, 2.5))


def waves(x_mm, y_mm):
    return 3 + np.sin(x_mm / 7) + np.cos(y_mm / 9)


def scan_of_waves(spacing_mm):
    rows, columns = np.indices((120, 130))
    image = waves(columns * spacing_mm[1], rows * spacing_mm[0])[None]
    return pcflow.Scan(
        magnitude=image, velocity=image, spacing_mm=spacing_mm, times_ms=[0], rr_ms=800, venc_cm_s=9
    )


@given(spacings_mm, st.floats(1.5, 25))
def test_cells_are_square_and_hold_the_image_at_their_place(spacing_mm, radius_mm):
    scan = scan_of_waves(spacing_mm)
    wall = (64, 60) + radius_mm * polygons.ray_directions(16) / scan.spacing_xy_mm
    closeup = Closeup.around(scan, [wall])
    cells = closeup.to_cells(wall)
    np.testing.assert_allclose(*np.ptp(cells, axis=0))
    np.testing.assert_allclose(closeup.to_pixels(cells), wall)
    expected = waves(*(wall * scan.spacing_xy_mm).T)
    np.testing.assert_allclose(sample(closeup.magnitude[0], cells), expected, atol=0.02)


def test_walls_far_apart_do_not_make_a_huge_grid():
    speck = 0.01 * polygons.ray_directions(8)
    closeup = Closeup.around(scan_of_waves((1, 1)), [speck, speck + 110])
    assert max(closeup.magnitude.shape) <= MAX_CELLS + 4
