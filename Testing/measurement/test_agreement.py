import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pcflow
from pcflow.measurement.agreement import bland_altman, dice, overlap, wilcoxon_p
from pcflow.values import pixel_coverage
from pcflow.values.polygons import from_polar


def box(left, top, right, bottom):
    """On pixel borders."""
    corners = [[left, top], [right, top], [right, bottom], [left, bottom]]
    return pcflow.Contours(np.array([corners]) - 0.5)


def test_the_ratios_of_two_boxes():
    # The reference has 100 pixels and its box 400. The contour has 120, 80 of them shared.
    counts = overlap(box(22, 20, 34, 30), box(20, 20, 30, 30), (64, 64))
    assert counts.dice == pytest.approx(160 / 220)
    assert counts.overlap == pytest.approx(80 / 120)
    assert counts.sensitivity == pytest.approx(0.8)
    assert counts.specificity == pytest.approx(260 / 300)


def test_contours_far_apart_share_nothing_and_are_not_specific():
    counts = overlap(box(50, 50, 60, 60), box(0, 0, 10, 10), (64, 64))
    assert (counts.dice, counts.sensitivity) == (0, 0)
    assert counts.specificity == pytest.approx(125 / 225)  # the image cuts the box to 15 x 15


@given(st.lists(st.tuples(st.floats(0, 40), st.floats(0, 30), st.floats(1, 15)), min_size=2))
def test_windows_give_the_dice_of_whole_images(circles):
    one, other = (
        pcflow.Contours(from_polar((x, y), np.full(24, radius))[None])
        for x, y, radius in circles[:2]
    )
    a, b = (pixel_coverage(c.points, (31, 41)).full() for c in (one, other))
    assert dice(one, other, (31, 41)) == pytest.approx(2 * np.minimum(a, b).sum() / (a + b).sum())


def test_bland_altman():
    result = bland_altman([11, 22, 33], [10, 20, 30])
    assert (result.count, result.bias, result.sd) == (3, 2, 1)
    assert result.limits == pytest.approx((0.04, 3.96))
    assert result.text() == "+2.0 ± 1.0"
    assert bland_altman([1], [3]).limits is None


def test_wilcoxon_counts_the_sign_patterns_that_are_as_extreme():
    assert wilcoxon_p([1, 2, 3, 4, 5, 6]) == pytest.approx(2 / 64)
    assert wilcoxon_p([-1, 2, 3, 4, 5, 6, 0]) == pytest.approx(4 / 64)
    assert wilcoxon_p(np.arange(9) + 1e-13, np.arange(9)) == 1


@pytest.mark.parametrize("pair", [([], []), ([1, 2], [1]), ([np.nan], [1])])
def test_unpaired_or_missing_values_are_refused(pair):
    with pytest.raises(pcflow.PCFlowError):
        bland_altman(*pair)
