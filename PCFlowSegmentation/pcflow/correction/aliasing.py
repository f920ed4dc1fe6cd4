"""Undoing velocity aliasing inside a vessel."""

from dataclasses import dataclass

import numpy as np

from pcflow.correction.graph_cut import Links, best_wraps
from pcflow.correction.velocity import with_velocity
from pcflow.values import BoolArray, Contours, FloatArray, IntArray, QualityWarning, Scan
from pcflow.values.lumen import DARK, Lumen, lumen_pixels

# Frames this far apart are taken to be as alike as neighbouring pixels.
FRAME_INTERVAL_MS = 45.0
# Blood is slow at the wall. This settles which of two parts of a lumen is the wrapped one.
WALL_PULL = 0.25
CORE_PULL = 0.002
# Touching pixels away from the wall wrap together if they share a band this many VENCs wide.
BAND = 1 / 3
NOISY = 0.3


@dataclass(frozen=True, eq=False)
class Unwrapping:
    """`scan` is the one given if nothing changed. `changed_pixels` counts over all frames."""

    scan: Scan
    changed_pixels: int = 0
    warnings: tuple[QualityWarning, ...] = ()


def unwrap(scan: Scan, contours: Contours) -> Unwrapping:
    """Add multiples of 2 VENC to the lumen's pixels so that flow is smooth in space and time.

    Only pixels well above the noise decide, and nothing changes unless one away from the wall
    is wrapped. Dim and partly covered pixels then follow their neighbours.
    """
    coverage = contours.coverage(scan)
    lumen = lumen_pixels(scan, coverage)
    voters = lumen.believable
    witnesses = (lumen.clear & (lumen.core if lumen.core.any() else lumen.inside))[voters]
    velocity = lumen.velocity_cm_s[voters] / scan.venc_cm_s
    links, in_plane = _links(scan, lumen)
    jumps = np.abs(velocity[links.first] - velocity[links.second]) > 1
    if not (witnesses[links.first[jumps]] | witnesses[links.second[jumps]]).any():
        return Unwrapping(scan)

    core = lumen.core[voters]
    pull = np.where(core, CORE_PULL, WALL_PULL)
    wraps = np.zeros(voters.shape, int)
    wraps[voters] = best_wraps(velocity, links, pull, _groups(velocity, core, links, in_plane))
    if not wraps[voters][witnesses].any():
        return Unwrapping(scan)
    wraps += _wraps_of_followers(lumen, wraps)

    unwrapped = scan.velocity.copy()
    coverage.crop(unwrapped)[:] += 2 * scan.venc_cm_s * wraps
    return Unwrapping(with_velocity(scan, unwrapped), int(np.count_nonzero(wraps)))


def _links(scan: Scan, lumen: Lumen) -> tuple[Links, BoolArray]:
    """Links between clear neighbours in space and round the beat, and which lie in a frame."""
    voters = lumen.believable
    index = np.cumsum(voters).reshape(voters.shape) - 1
    to_next_ms = np.diff(scan.times_ms, append=scan.times_ms[0] + scan.rr_ms)
    in_time = np.minimum(FRAME_INTERVAL_MS / np.maximum(to_next_ms, 1), 3)
    firsts, seconds, weights = [], [], []
    for axis in range(3):
        linked = voters & np.roll(voters, -1, axis)
        if axis > 0:
            np.moveaxis(linked, axis, 0)[-1] = False
        firsts.append(index[linked])
        seconds.append(np.roll(index, -1, axis)[linked])
        counts = linked.sum(axis=(1, 2))
        weights.append(np.ones(counts.sum()) if axis else np.repeat(in_time, counts))
    first, second, weight = map(np.concatenate, (firsts, seconds, weights))
    say = (lumen.coverage.shares * np.minimum(lumen.brightness, 1))[voters]
    say /= np.hypot(1, lumen.noise_cm_s[voters] / (NOISY * scan.venc_cm_s))
    links = Links(first, second, weight * say[first] * say[second])
    return links, np.arange(len(first)) >= len(firsts[0])


def _groups(velocity: FloatArray, core: BoolArray, links: Links, in_plane: BoolArray) -> IntArray:
    from scipy.sparse import csgraph, csr_array

    band = np.where(core, np.floor(velocity / BAND), np.nan)
    joined = in_plane & (band[links.first] == band[links.second])
    graph = csr_array(
        (np.ones(joined.sum()), (links.first[joined], links.second[joined])), (len(band),) * 2
    )
    groups: IntArray = csgraph.connected_components(graph, directed=False)[1]
    return groups


def _wraps_of_followers(lumen: Lumen, wraps: IntArray) -> IntArray:
    """Wraps for the unclear pixels beside wrapped ones: those that bring them nearest to them.

    At the wall a pixel may hold anything from still tissue to its neighbours' blood, so it aims
    at half their velocity.
    """
    from scipy import ndimage

    voters = lumen.believable
    velocity = lumen.velocity_cm_s / lumen.venc_cm_s + 2 * wraps
    around = ndimage.gaussian_filter(np.stack([velocity * voters, voters]), 1.0, axes=(2, 3))
    expected = around[0] / np.maximum(around[1], 1e-9) * np.where(lumen.core, 1, 0.5)
    follows = ~voters & (lumen.coverage.shares > 0) & (lumen.core | (lumen.brightness > DARK))
    follows &= wraps.any(axis=(1, 2), keepdims=True)
    followed: IntArray = np.rint((expected - velocity) / 2).astype(int) * follows
    return followed
