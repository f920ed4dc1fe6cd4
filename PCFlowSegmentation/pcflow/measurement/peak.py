"""Peak velocity."""

import numpy as np

from pcflow.values import Coverage, Scan


def peak_velocities(scan: Scan, coverage: Coverage) -> tuple[float, float]:
    """The highest speeds with positive and with negative sign, among the lumen's bright pixels."""
    inside = coverage.shares >= min(0.5, coverage.shares.max())
    magnitude, velocity = (
        coverage.crop(scan.magnitude)[inside],
        coverage.crop(scan.velocity)[inside],
    )
    trusted = velocity[magnitude >= np.median(magnitude) / 2]
    return float(trusted.max(initial=0)), float(-trusted.min(initial=0))
