"""How well two sets of contours, or of numbers, agree."""

import numpy as np

from pcflow.values import Contours, FloatArray, pixel_coverage


def dice(contours: Contours, reference: Contours, image_shape: tuple[int, int]) -> FloatArray:
    """Each frame's Dice coefficient, from the share of each pixel that each contour covers."""
    ours, theirs = (pixel_coverage(c.points, image_shape).full() for c in (contours, reference))
    shared = np.minimum(ours, theirs).sum(axis=(1, 2))
    coefficients: FloatArray = 2 * shared / (ours + theirs).sum(axis=(1, 2))
    return coefficients
