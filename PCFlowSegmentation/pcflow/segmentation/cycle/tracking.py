"""Following one outline through the beat, by the best cyclic path rather than shift by shift."""

from dataclasses import dataclass

import numpy as np
from scipy import fft, ndimage

from pcflow.segmentation.cycle.outlining import Guess
from pcflow.segmentation.cycle.region import FLOW_WEIGHT, Region
from pcflow.values import FloatArray, IntArray, pixel_coverage
from pcflow.values.polygons import from_polar

SCALES = np.array([0.88, 1.0, 1.13])
LARGEST_SHIFT_MM = 11.0
# Moving this far in a whole beat costs as much as losing the wall for the whole beat.
TYPICAL_TRAVEL_MM = 70.0
# A gradient counts in full once it is well over this share of the lumen's signal per pixel.
CLEAR_GRADIENT = 0.12


@dataclass(frozen=True, eq=False)
class Track:
    """An outline moved and scaled on to every frame.

    `fit` is the share of the wall that lies on a clear falling edge, averaged over the beat.
    """

    centres_mm: FloatArray
    radii_mm: FloatArray
    fit: float

    @property
    def walls_mm(self) -> FloatArray:
        return from_polar(self.centres_mm, self.radii_mm)


def track(region: Region, guess: Guess) -> Track:
    """Move `guess` to where it best fits each frame, over a path that closes on itself."""
    radius_mm = float(guess.radii_mm.mean())
    reach = np.ceil(min(LARGEST_SHIFT_MM, 1.2 * radius_mm) / region.spacing_mm).astype(int)
    fits = _fit_of_every_shift(region, guess, reach)
    shifts_x_mm, shifts_y_mm = (
        np.arange(-steps, steps + 1) * spacing_mm
        for steps, spacing_mm in zip(reach, region.spacing_mm, strict=True)
    )
    # Small vessels move less, and have look-alikes closer by.
    travel_mm = TYPICAL_TRAVEL_MM * min(1.0, 0.2 + radius_mm / 10)
    rows, columns = _best_cyclic_path(
        fits.max(axis=0),
        region.phases,
        guess.frame,
        shifts_x_mm / travel_mm,
        shifts_y_mm / travel_mm,
    )
    on_path = fits[:, np.arange(len(rows)), rows, columns]
    return Track(
        centres_mm=guess.centre_mm + np.column_stack([shifts_x_mm[columns], shifts_y_mm[rows]]),
        radii_mm=np.outer(SCALES[on_path.argmax(axis=0)], guess.radii_mm),
        fit=float(on_path.max(axis=0).mean()),
    )


def _fit_of_every_shift(region: Region, guess: Guess, reach: IntArray) -> FloatArray:
    """(scale, frame, y shift, x shift): the mean inward gradient along the moved outline.

    Gradients saturate, so that a faint wall all round beats a strong edge on one side. By Gauss's
    theorem the sum along the outline is one of the divergence inside it: a correlation.
    """
    walls_mm = from_polar(guess.centre_mm, np.outer(SCALES, guess.radii_mm))
    walls = (walls_mm - region.origin_mm) / region.spacing_mm
    low = np.floor(walls.min(axis=(0, 1))).astype(int) - reach - 2
    high = np.ceil(walls.max(axis=(0, 1))).astype(int) + reach + 3
    shape = tuple(fft.next_fast_len(int(length), real=True) for length in (high - low)[::-1])
    masks = pixel_coverage(walls - low, (shape[0], shape[1])).full().astype(np.float32)

    window = region.images.take(low[1] + np.arange(shape[0]), axis=2, mode="clip")
    window = window.take(low[0] + np.arange(shape[1]), axis=3, mode="clip")
    signal = window[0] + FLOW_WEIGHT * np.hypot(window[1], window[2])
    lumen = np.tensordot(signal, masks[0] / masks[0].sum(), axes=2)
    blur_mm = max(0.4 * region.resolution_mm, 0.05 * float(guess.radii_mm.mean()))
    signal = ndimage.gaussian_filter(
        signal, (0, *(blur_mm / region.spacing_mm[::-1])), truncate=2.5
    )

    step_x_mm, step_y_mm = region.spacing_mm.tolist()
    along_y, along_x = np.gradient(signal, step_y_mm, step_x_mm, axis=(1, 2))
    clear = CLEAR_GRADIENT * lumen[:, None, None] / (2.5 * blur_mm) + 1e-12
    size = np.sqrt(along_x**2 + along_y**2 + clear**2)
    divergence = np.gradient(along_x / size, step_x_mm, axis=2)
    divergence += np.gradient(along_y / size, step_y_mm, axis=1)

    perimeters_mm = np.linalg.norm(walls_mm - np.roll(walls_mm, 1, axis=1), axis=-1).sum(axis=1)
    masks *= (-step_x_mm * step_y_mm / perimeters_mm)[:, None, None]
    fits = fft.irfft2(fft.rfft2(divergence) * fft.rfft2(masks).conj()[:, None], shape)
    fits = fits.take(np.arange(-reach[1], reach[1] + 1), axis=2)
    return np.asarray(fits.take(np.arange(-reach[0], reach[0] + 1), axis=3))


def _best_cyclic_path(
    fits: FloatArray, phases: FloatArray, anchor: int, xs: FloatArray, ys: FloatArray
) -> tuple[IntArray, IntArray]:
    """Each frame's (row, column) in `fits`, leaving no shift at `anchor` and returning to it.

    The path has the highest mean fit less mean squared speed (Viterbi, one axis at a time).
    """
    frame_count = len(phases)
    order = (anchor + np.arange(frame_count + 1)) % frame_count
    # A step of one pixel between close frames is rounding, not speed.
    intervals = np.maximum(np.diff(phases[order]) % 1, 1 / 20)
    prices = (1 / (frame_count * intervals)) ** -1 / intervals**2
    x_costs, y_costs = (np.subtract.outer(s, s).astype(np.float32) ** 2 for s in (xs, ys))
    middle = len(ys) // 2, len(xs) // 2

    totals = [np.full(fits.shape[1:], -np.inf, dtype=np.float32)]
    totals[0][middle] = 0
    for frame, price in zip(order[1:-1], prices.tolist(), strict=False):
        moved = (totals[-1][:, None, :] - price * y_costs[:, :, None]).max(axis=0)
        moved = (moved.T[:, :, None] - price * x_costs[:, None, :]).max(axis=0)
        totals.append(moved + fits[frame])

    rows, columns = np.empty((2, frame_count), dtype=int)
    row, column = middle
    for frame, total, price in zip(order[-2::-1], totals[::-1], prices[::-1], strict=True):
        best = int((total - price * (y_costs[row][:, None] + x_costs[column])).argmax())
        row, column = rows[frame], columns[frame] = divmod(best, len(xs))
    return rows, columns
