"""Reading the wall's position from profiles across it.

Profiles are (step, frame, ray) arrays sampled at `OFFSETS`. Distances are in acquired pixels,
outwards, because the scanner's blur sets the scale of an edge.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pcflow.segmentation.cycle.region import FLOW_WEIGHT, flow_like
from pcflow.values import FloatArray

OFFSETS = np.arange(-3, 3.1, 0.5, dtype=np.float32)
# A fall of this share of the lumen's signal within one pixel is half-way to a certain edge.
CLEAR_FALL = 0.15
# Pixels from the steepest fall out to the wall, for each unit of the three causes named in
# `hidden_rim`. Least squares on simulated vessels with sharp, blurred and dim-rimmed walls.
RIM_PER_SHOULDER, RIM_PER_REBOUND, RIM_PER_FLOW = 1.7, 0.5, 0.3


def _between(low: float, high: float) -> slice:
    return slice(*np.searchsorted(OFFSETS, [low - 0.01, high + 0.01]))


@dataclass(frozen=True, eq=False)
class Profiles:
    """Magnitude, and the flow signal that agrees with the lumen's, over the lumen's signal."""

    magnitude: FloatArray
    flow: FloatArray

    @classmethod
    def from_samples(cls, samples: FloatArray) -> Self:
        """From the (channel, step, frame, ray) samples of a Region."""
        flow = flow_like(samples[1:], samples[1:, _between(-3, -1.5)].mean(axis=1, keepdims=True))
        inside = _between(-2, -2)
        lumen = (samples[0, inside] + FLOW_WEIGHT * flow[inside]).mean(axis=-1, keepdims=True)
        lumen = np.maximum(lumen, 1e-12)
        return cls(samples[0] / lumen, flow / lumen)

    def steepest_fall(self, window: float) -> tuple[FloatArray, FloatArray]:
        """Each (frame, ray)'s offset to the falling edge within about `window`, and its clarity.

        Clarity runs from 0, for no edge or a far one, to 1.
        """
        signal = self.magnitude + FLOW_WEIGHT * self.flow
        falls = np.maximum(signal[:-2] - signal[2:], 0)
        offsets = OFFSETS[1:-1, None, None]
        shares = falls**2 * np.exp(-0.5 * (offsets / window) ** 2) + 1e-12
        shares /= shares.sum(axis=0)
        offset = (shares * offsets).sum(axis=0)
        spread = (shares * (offsets - offset) ** 2).sum(axis=0)
        # The window pulls a wide edge towards its own centre; undoing that saves passes.
        offset /= np.maximum(1 - spread / window**2, 0.6)
        fall = (shares * falls).sum(axis=0)
        clarity = fall**2 / (fall**2 + CLEAR_FALL**2) / (1 + (offset / (0.7 * window)) ** 2) ** 2
        return offset, clarity

    def hidden_rim(self) -> FloatArray:
        """How far, in each frame, the wall lies outside the steepest fall.

        Three things pull the fall inwards, and each shows in the profile averaged round the wall:
        slow blood is dim, which rounds the shoulder; bright tissue behind a thin wall makes the
        signal rebound; and the flow signal fades before the wall. A sharp edge gets no rim.
        """
        magnitude, flow = self.magnitude.mean(axis=-1), self.flow.mean(axis=-1)
        top = np.maximum(magnitude[_between(-2.5, -1)].max(axis=0), 1e-12)
        bottom = magnitude[_between(0.5, 2)].min(axis=0)
        level = (magnitude - bottom) / np.maximum(top - bottom, 0.1 * top)
        shoulder = np.clip(1 - level[_between(-1, -1)][0], 0, 0.5)
        rebound = np.clip(level[_between(2, 2)][0], 0, 1)
        flowing = np.minimum(flow[_between(-2.5, 0)].max(axis=0) / top, 1)
        rim: FloatArray = RIM_PER_SHOULDER * shoulder + RIM_PER_REBOUND * rebound
        return rim + RIM_PER_FLOW * flowing
