"""How noisy each pixel is, judged from one frame alone."""

from itertools import product

import numpy as np

from pcflow.filtering.field import Field, dot, neighbour_sum, squared_length
from pcflow.filtering.local_fit import blur, local_mean
from pcflow.values import BoolArray, FloatArray

_LINE_PIXELS = 4  # the shortest line that can show itself not to be a parabola
# What closed roughness reads for white noise of deviation 1, by spatial dimensions and components.
_WHITE_NOISE_READING = {(2, 1): 2.25, (2, 3): 1.15, (3, 1): 3.1, (3, 3): 1.3}
# Pooling with the neighbours changes a pixel's own estimate by this factor at most.
_POOLING_LIMIT = 4.0
# No pixel counts as more exact than this share of the frame's mean noise, as no fit is exact.
_LEAST_NOISE_SHARE = 0.35
# Residuals are a structure if they correlate this well with their neighbours'. Noise gives 0.
_COHERENCE = 0.45
# Pixels under this share of the lumen's mean magnitude hold too little signal to show a structure.
_DIM_SHARE = 0.3
_TEMPERING = 0.5  # added to the signal, as a share of that mean
# Gaussian sigmas in pixels: for pooling noise, for a structure's surroundings, and for coherence.
_POOLING_SIGMA, _SURROUNDINGS_SIGMA, _COHERENCE_SIGMA = 2.5, 3.0, 1.5


def noise_level(field: Field) -> FloatArray:
    """(frame, *space): the standard deviation of each component's noise, and 0 outside the mask."""
    own = roughness(field)
    level = _closed(own, field)
    level /= _WHITE_NOISE_READING[field.spatial_dims, len(field.vectors)]
    # Velocity noise is inverse to the signal, so their product is what neighbours have in common.
    # The signal is tempered, since a dim pixel that is truly noisy shows that by its roughness.
    # Weighting by the level keeps a clean core from diluting the estimate beside it.
    signal = _TEMPERING + field.relative_magnitude
    common = level * signal
    pooled = local_mean(common, np.sqrt(common), _POOLING_SIGMA) / signal
    level = np.clip(pooled, level / _POOLING_LIMIT, level * _POOLING_LIMIT)
    # Three components are never all smooth by chance, so one smooth line shows a pixel is clean.
    return np.fmin(level, own * _POOLING_LIMIT) if len(field.vectors) == 3 else level


def roughness(field: Field) -> FloatArray:
    """(frame, *space): how far the smoothest short line through each pixel is from a parabola.

    Every line through a noisy pixel is rough. Beside a wall, a jet or a noisy neighbour, some
    line through a clean pixel is smooth. The result is NaN where no line fits in the mask.
    """
    # In the flattened images a line is a constant step. NaN marks the outside and the rows' ends,
    # and spreads to each line that leaves the mask.
    border = [(0, 0)] + [(0, 1)] * field.spatial_dims
    inside = np.pad(field.inside, border)
    vectors = np.pad(field.vectors.astype(np.float32, copy=False), [(0, 0), *border])
    vectors[0, ~inside] = np.nan
    vectors = vectors.reshape(len(vectors), -1)
    strides = np.cumprod([1, *inside.shape[:1:-1]])
    steps = {
        abs(int(np.dot(direction, strides)))
        for direction in product((-1, 0, 1), repeat=field.spatial_dims)
        if 0 < np.count_nonzero(direction) <= 2
    }
    least = np.full(inside.size, np.nan, np.float32)
    lines = np.zeros(inside.size, np.uint8)
    for step in steps:
        differences = vectors
        for _ in range(_LINE_PIXELS - 1):
            differences = differences[:, step:] - differences[:, :-step]
        squares = squared_length(differences)
        fits = (squares >= 0).view(np.uint8)
        for place in range(_LINE_PIXELS):
            part = slice(place * step, place * step + len(squares))
            np.fmin(least[part], squares, out=least[part])
            lines[part] += fits
    # A third difference has 20 times the variance of white noise. The least of n of them shrinks
    # as n^(-1 / components), and a pixel at the wall lies on fewer lines.
    components = len(vectors)
    allowance = np.arange(256, dtype=np.float32) ** (1 / components)
    result = np.sqrt(least / (20 * components)) * allowance.take(lines)
    return np.asarray(result.reshape(inside.shape)[:, *[slice(-1)] * field.spatial_dims])


def noise_weights(field: Field, level: FloatArray) -> FloatArray:
    """Inverse variances, and 0 outside the mask."""
    least = _LEAST_NOISE_SHARE * field.frame_mean(level)
    return field.inside / (level**2 + least**2 + 1e-8)


def discount_structures(field: Field, level: FloatArray, smooth: FloatArray) -> FloatArray:
    """`level`, lowered within jets and the like to that of the pixels round them.

    A narrow jet is as rough as noise, but its pixels all miss a `smooth` fit in the same way.
    """
    in_structure = _coherent_pixels(field, (field.vectors - smooth).astype(np.float32, copy=False))
    others = (field.inside & ~in_structure).astype(np.float32)
    total, count = blur(np.stack([level * others, others]), _SURROUNDINGS_SIGMA, field.spatial_dims)
    return np.where(in_structure, np.minimum(level, total / (count + 1e-3)), level)


def _coherent_pixels(field: Field, residuals: FloatArray) -> BoolArray:
    """Where (component, frame, *space) residuals resemble their neighbours', as noise does not."""
    dims = field.spatial_dims
    residuals = residuals * (field.relative_magnitude > _DIM_SHARE)
    neighbours = neighbour_sum(residuals, dims) / (2 * dims)
    products = np.stack([dot(residuals, neighbours), squared_length(residuals)])
    shared, total = blur(products, _COHERENCE_SIGMA, dims)
    coherent = _extreme(np.fmax, (shared > _COHERENCE * total).astype(np.float32))
    return (coherent > 0) & (field.relative_magnitude > _DIM_SHARE)


def _closed(images: FloatArray, field: Field) -> FloatArray:
    """The grey closing within the mask, and 0 outside it.

    It fills in the noisy pixels that lie on a smooth line by chance, and keeps sharp both a lone
    wild pixel and the border of a noisy band. A window that the wall cuts is too often smooth by
    chance, so it counts only where the vessel is too thin for a whole one.
    """
    inside, dims = field.inside, field.spatial_dims
    whole = inside & (neighbour_sum(inside.astype(np.float32), dims) == 2 * dims)
    widened = _extreme(np.fmax, images)
    closed, in_thin_parts = (
        _extreme(np.fmin, np.where(m, widened, np.nan)) for m in (whole, inside)
    )
    return np.asarray(np.fmax(np.where(np.isnan(closed), in_thin_parts, closed), 0) * inside)


def _extreme(pick: np.ufunc, images: FloatArray) -> FloatArray:
    """`np.fmax` or `np.fmin` over each pixel of (frame, *space) images and those that touch it."""
    for axis in range(1, images.ndim):
        given, images = images.swapaxes(axis, 0), images.copy()
        picked = images.swapaxes(axis, 0)
        pick(picked[1:], given[:-1], out=picked[1:])
        pick(picked[:-1], given[1:], out=picked[:-1])
    return images
