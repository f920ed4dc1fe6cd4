"""Undoing velocity aliasing inside a vessel."""

from dataclasses import dataclass, replace

import numpy as np

from pcflow.values import Contours, QualityWarning, Scan


@dataclass(frozen=True, eq=False)
class Unwrapping:
    """`scan` is the one given if nothing changed. `changed_pixels` counts over all frames."""

    scan: Scan
    changed_pixels: int = 0
    warnings: tuple[QualityWarning, ...] = ()


def unwrap(scan: Scan, contours: Contours) -> Unwrapping:
    """Undo wraps through time, from the slowest frame."""
    coverage = contours.coverage(scan)
    velocity = coverage.crop(scan.velocity)
    start = int(np.argmin(coverage.sum(np.abs(scan.velocity))))
    rolled = np.unwrap(np.roll(velocity, -start, 0), period=2 * scan.venc_cm_s, axis=0)
    change = (np.roll(rolled, start, 0) - velocity) * (coverage.shares == 1).all(axis=0)
    if not (count := int((np.abs(change) > scan.venc_cm_s).sum())):
        return Unwrapping(scan)
    unwrapped = scan.velocity.copy()
    coverage.crop(unwrapped)[:] += change
    return Unwrapping(replace(scan, velocity=unwrapped), count)
