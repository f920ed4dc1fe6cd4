from types import SimpleNamespace

import numpy as np

from pcflow import Contours
from pcflow.segmentation.kept_frames import follow_kept_frames
from pcflow.values import polygons


def test_two_corrections_a_whole_beat_apart_are_averaged():
    scan = SimpleNamespace(spacing_xy_mm=np.ones(2), times_ms=np.linspace(0, 900, 10), rr_ms=900)
    centres_mm, radii_mm = np.full((10, 2), 30.0), np.full((10, 40), 10.0)
    drawn_mm = radii_mm.copy()
    drawn_mm[0], drawn_mm[9] = 11, 13
    keep = Contours(polygons.from_polar(centres_mm, drawn_mm), edited={0, 9})
    _, followed_mm = follow_kept_frames(scan, keep, centres_mm, radii_mm)
    np.testing.assert_allclose(followed_mm[[0, 9]], 12, atol=1e-4)
