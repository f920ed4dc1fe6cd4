"""How noisy a scan is."""

import numpy as np

from pcflow.values.scan import Scan

_MEDIAN_ABSOLUTE_NORMAL = 0.6745
_SAMPLED_PIXELS = 2000


def noise_level(scan: Scan) -> float:
    """The magnitude at which the phase's noise would be one radian.

    A pixel of magnitude m has a velocity noise of `noise_level / m * venc_cm_s / pi`. The level
    comes from second differences in time, over the brighter half of the image. They skip a frame,
    because scanners interpolate between neighbouring ones. Under 3 frames give 0.
    """
    lag = 2 if scan.frame_count >= 10 else 1
    if scan.frame_count < 3:
        return 0.0
    stride = max(1, int(np.sqrt(scan.magnitude[0].size / _SAMPLED_PIXELS)))
    magnitude = scan.magnitude[:, ::stride, ::stride].mean(axis=0)
    bright = magnitude >= max(np.median(magnitude), magnitude.mean())
    phase = scan.velocity[:, ::stride, ::stride][:, bright] * (np.pi / scan.venc_cm_s)
    bend = phase[: -2 * lag] - 2 * phase[lag:-lag] + phase[2 * lag :]
    if bend.size == 0:
        return 0.0
    scatter = np.median(np.abs(bend) * magnitude[bright])
    return float(scatter / (_MEDIAN_ABSOLUTE_NORMAL * np.sqrt(6)))
