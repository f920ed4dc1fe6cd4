"""Finding the tissue that stands still, and what velocity the scanner reads there.

Pixels are pooled into cells a few millimetres wide, so that nothing after this depends on the
pixel size or on interpolation.
"""

from dataclasses import dataclass

import numpy as np

from pcflow.values import BoolArray, FloatArray, IntArray, Scan

CELL_MM = 5.0
MAX_PIXELS_PER_READABLE = 3  # in a cell that counts
# Shares of the VENC. Random phase, as in lung and air, scatters by 0.58.
MAX_PIXEL_SCATTER = 0.3
MAX_CELL_SCATTER = 0.08
NEGLIGIBLE = 0.004
# Scanners reach 5 cm/s near the centre and more towards the edges; beyond this it is flow.
MAX_OFFSET_CM_S = 15.0
MIN_SHARE_OF_BRIGHTEST, BRIGHTEST_QUANTILE = 0.03, 0.99
# Pixels count by their steadiness. Those that count for less than this are not shown as tissue.
MIN_SHARE_OF_MEAN_WEIGHT = 0.1
# A still cell's spread in space and in time, as multiples of what its noise explains.
MAX_UNEVENNESS, MAX_SWING = 3, 2.5


@dataclass(frozen=True, eq=False)
class StillCells:
    """Cells whose velocity is steady in time and flat in space. Steady flow may be among them.

    `x` and `y` are in pixels, `noise_cm_s` is the standard error of `velocity_cm_s`, and `labels`
    gives each of the image's pixels the index of its cell, or -1.
    """

    x: FloatArray
    y: FloatArray
    velocity_cm_s: FloatArray
    noise_cm_s: FloatArray
    area_mm2: FloatArray
    labels: IntArray

    def pixels(self, chosen: BoolArray) -> BoolArray:
        """The (row, column) pixels of the chosen cells."""
        return np.append(chosen, False)[self.labels]


def still_cells(scan: Scan) -> StillCells:
    """Pool the pixels that have a phase worth reading, and keep the cells that do not move."""
    negligible_cm_s = NEGLIGIBLE * scan.venc_cm_s
    beat_shares = (scan.frame_durations_ms / scan.rr_ms).astype(scan.velocity.dtype)
    mean = np.einsum("f,frc->rc", beat_shares, scan.velocity)
    variance = np.einsum("f,frc,frc->rc", beat_shares, scan.velocity, scan.velocity) - mean**2
    variance = np.maximum(variance, 0) + negligible_cm_s**2
    magnitude = scan.magnitude.mean(axis=0)
    readable = magnitude > MIN_SHARE_OF_BRIGHTEST * np.quantile(magnitude, BRIGHTEST_QUANTILE)
    readable &= variance < (MAX_PIXEL_SCATTER * scan.venc_cm_s) ** 2

    rows, columns = np.nonzero(readable)
    row_cells, column_cells = map(_cell_indices, scan.image_shape, scan.spacing_mm)
    grid_index = row_cells[rows] * (column_cells[-1] + 1) + column_cells[columns]
    counts = np.bincount(grid_index)
    cell, counts = (np.cumsum(counts > 0) - 1)[grid_index], counts[counts > 0]
    weights = 1 / variance[readable]
    weights = weights / np.bincount(cell, weights)[cell]

    def pooled(values: FloatArray | IntArray) -> FloatArray:
        return np.bincount(cell, weights * values).astype(float)

    pixels = scan.velocity.reshape(scan.frame_count, -1).take(np.flatnonzero(readable), axis=1)
    curves = np.array([pooled(frame) for frame in pixels])
    velocity = pooled(mean[readable])
    scatter = curves.std(axis=0)
    unevenness = np.sqrt(pooled((mean[readable] - velocity[cell]) ** 2))
    pixel_noise = np.sqrt(pooled(variance[readable]) / scan.frame_count)

    cell_count = (row_cells[-1] + 1) * (column_cells[-1] + 1)
    still = counts >= readable.size / cell_count / MAX_PIXELS_PER_READABLE
    still &= scatter < MAX_CELL_SCATTER * scan.venc_cm_s
    still &= np.abs(velocity) < max(MAX_OFFSET_CM_S, MAX_CELL_SCATTER * scan.venc_cm_s)
    still &= unevenness < MAX_UNEVENNESS * pixel_noise + negligible_cm_s
    if scan.frame_count > 2:
        # Noise changes as much between neighbouring frames as over the beat; flow does not.
        jitter = np.diff(curves, n=2, axis=0).std(axis=0) / np.sqrt(6)
        still &= scatter < MAX_SWING * jitter + negligible_cm_s

    labels = np.full(scan.image_shape, -1)
    has_a_say = still[cell] & (weights > MIN_SHARE_OF_MEAN_WEIGHT * pooled(weights)[cell])
    labels[readable] = np.where(has_a_say, (np.cumsum(still) - 1)[cell], -1)
    return StillCells(
        x=pooled(columns)[still],
        y=pooled(rows)[still],
        velocity_cm_s=velocity[still],
        noise_cm_s=scatter[still] / np.sqrt(scan.frame_count),
        area_mm2=counts[still] * scan.pixel_area_mm2,
        labels=labels,
    )


def _cell_indices(pixel_count: int, pixel_mm: float) -> IntArray:
    """Each pixel's cell along one axis. Cells are at least two pixels wide."""
    cell_count = max(1, round(pixel_count / max(CELL_MM / pixel_mm, 2)))
    return ((np.arange(pixel_count) + 0.5) * cell_count / pixel_count).astype(int)
