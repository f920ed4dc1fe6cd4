"""Recognising a lumen that is wrapped throughout the beat. Velocities are in VENCs.

Blunt, steady flow at 1.6 VENC reads as smooth flow at -0.4, with no jump in time and hardly one
in space. Only the wall gives it away: blood should slow towards it, and instead seems to speed up.
"""

import numpy as np

from pcflow.values import FloatArray
from pcflow.values.lumen import Lumen

# Ringing stays within this of the range from still to the velocity at the centre.
MARGIN = 0.25
SLOW = MARGIN / 4
# Ringing alone can light a dark wall up to about half of this.
MIN_BRIGHTNESS = 0.3
MIN_SHARE_OF_RIM = 0.1
# 0 if the evidence lies evenly round the lumen; 0.64 if it fills one half, as a skewed jet may.
MAX_LOPSIDEDNESS = 0.45
# Squared distances from the middle, in half widths: where the centre ends and the rim starts.
CENTRE, RIM = 0.1, 0.3
MIN_PIXEL_SHARE = 0.25


def true_centre_velocity(
    lumen: Lumen, velocity: FloatArray, noise: FloatArray
) -> FloatArray | None:
    """Each frame's velocity at the centre, (frame, 1, 1), if `velocity` is a wrap off in all."""
    shares = lumen.coverage.shares
    flows = (shares * velocity).sum(axis=(1, 2)) / shares.sum(axis=(1, 2))
    if np.abs(flows).min() < SLOW:
        return None  # the usual case: a slow frame anchors all the others

    def mean(images: FloatArray, weights: FloatArray) -> FloatArray:
        totals = np.sum([images * weights, weights], axis=(2, 3), keepdims=True)
        means: FloatArray = totals[0] / totals[1]
        return means

    rows, columns = np.indices(shares.shape[1:], float)
    y, x = rows - mean(rows, shares), columns - mean(columns, shares)
    # Both axes in units of the lumen's half width, which is twice its standard deviation.
    y, x = (axis / (2 * np.sqrt(mean(axis**2, shares)) + 0.1) for axis in (y, x))
    squared_radius = x**2 + y**2
    centre = mean(velocity, (shares + 1e-9) / (1 + (squared_radius / CENTRE) ** 3))
    sign = np.sign(centre[0])
    if np.any(sign * centre < MARGIN) or np.abs(centre).min() > 1:
        return None

    margin = MARGIN + 2 * noise
    beyond = sign * (velocity - centre) % 2
    impossible = (beyond > margin) & (beyond < 2 - sign * centre - margin)
    impossible &= (squared_radius > RIM) & (shares > MIN_PIXEL_SHARE)
    impossible &= lumen.brightness > MIN_BRIGHTNESS
    if impossible.sum() <= MIN_SHARE_OF_RIM * (lumen.inside & ~lumen.core).sum():
        return None
    bearings = np.arctan2(y[impossible], x[impossible])
    # The second harmonic tells a ring from two neighbouring vessels on opposite sides.
    if np.abs(np.exp(1j * np.outer((1, 2), bearings)).mean(axis=1)).max() > MAX_LOPSIDEDNESS:
        return None
    shifted: FloatArray = centre - 2 * sign
    return shifted
