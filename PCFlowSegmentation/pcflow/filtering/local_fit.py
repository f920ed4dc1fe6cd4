"""Gaussian-weighted sums and least-squares polynomials round every pixel, as matrix products."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product

import numpy as np

from pcflow.values import FloatArray
from pcflow.values.algebra import matmul

Powers = tuple[int, ...]
Box = tuple[slice, ...]

_REACH_SIGMAS = 3
_TILE_SIDE = {2: 64, 3: 24}
# Damps slope and curvature, which keeps the fit tame where it has pixels on one side only.
_RIDGE = 1e-3


def blur(images: FloatArray, sigma: float, spatial_dims: int) -> FloatArray:
    """Sums of (..., *space) images round each pixel, under a Gaussian whose peak is 1."""
    blurred = np.empty_like(images)
    for tile, source in _tiles(images.shape[-spatial_dims:], sigma):
        (sums,) = _moments(images, tile, source, sigma, 0).values()
        _crop(blurred, tile)[...] = sums
    return blurred


def local_mean(images: FloatArray, weights: FloatArray, sigma: float) -> FloatArray:
    """The weighted mean of (frame, *space) images round each pixel, or 0 with no weight near."""
    total, weight = blur(np.stack([images * weights, weights]), sigma, weights.ndim - 1)
    mean: FloatArray = total / (weight + 1e-20)
    return mean


def predict(
    vectors: FloatArray, weights: FloatArray, sigma: float, degree: int
) -> tuple[FloatArray, FloatArray]:
    """What its neighbours alone say each vector should be, and the variance of that.

    A polynomial is fitted to the (component, frame, *space) vectors round each pixel, leaving the
    pixel out. Each counts by a Gaussian of `sigma` pixels times its (frame, *space) weight, which
    is the inverse of its variance. A pixel of no weight gets zeros.
    """
    dims = weights.ndim - 1
    terms = sorted((p for p in product(range(3), repeat=dims) if sum(p) <= degree), key=sum)
    weighted = vectors * weights
    predictions, variances = np.zeros_like(vectors), np.zeros_like(weights)
    for tile, source in _tiles(weights.shape[1:], sigma):
        own_weight = weights[:, *tile]
        if not own_weight.any():
            continue
        spread = _moments(weights, tile, source, sigma, 2 * degree)
        sums = _moments(weighted, tile, source, sigma, degree)
        # The lower triangle of the normal equations. The pixel itself is in the first entry only.
        matrix = [
            [spread[tuple(map(sum, zip(a, b, strict=True)))].copy() for b in terms[: row + 1]]
            for row, a in enumerate(terms)
        ]
        right = [sums[term] for term in terms]
        total = spread[terms[0]] + 1e-12
        # A trace of the pixel stays in, so that one without neighbours predicts itself.
        matrix[0][0] += 1e-5 * total - own_weight
        right[0] -= weighted[:, :, *tile] - 1e-5 * total * vectors[:, :, *tile]
        for row in range(1, len(terms)):
            matrix[row][row] += _RIDGE * total
        _eliminate(matrix, right)
        variance = (own_weight > 0) / np.maximum(matrix[0][0], 1e-6 * total)
        predictions[:, :, *tile], variances[:, *tile] = right[0] * variance, variance
    return predictions, variances


def _eliminate(matrix: list[list[FloatArray]], right: list[FloatArray]) -> None:
    """Gaussian elimination, in place, of all unknowns but the first, for all pixels at once."""
    for last in range(len(matrix) - 1, 0, -1):
        for row in range(last):
            factor = matrix[last][row] / matrix[last][last]
            right[row] -= factor * right[last]
            for column in range(row + 1):
                matrix[row][column] -= factor * matrix[last][column]


def _crop(images: FloatArray, box: Box) -> FloatArray:
    return images[(slice(None),) * (images.ndim - len(box)) + box]


def _tiles(space: tuple[int, ...], sigma: float) -> Iterator[tuple[Box, Box]]:
    """Boxes that cover the image, each with the wider box that its sums draw on."""
    reach = int(_REACH_SIGMAS * sigma + 0.5)
    by_axis = []
    for length in space:
        side = -(-length // -(-length // _TILE_SIDE[len(space)]))
        spans = [(start, min(start + side, length)) for start in range(0, length, side)]
        by_axis.append(
            [(slice(a, b), slice(max(a - reach, 0), min(b + reach, length))) for a, b in spans]
        )
    for pairs in product(*by_axis):
        tile, source = zip(*pairs, strict=True)
        yield tile, source


def _moments(
    images: FloatArray, tile: Box, source: Box, sigma: float, degree: int
) -> dict[Powers, FloatArray]:
    """Gaussian sums of the images times each product of powers of the offset, up to `degree`."""
    moments: dict[Powers, FloatArray] = {(): np.ascontiguousarray(_crop(images, source))}
    for axis, (made, used) in enumerate(zip(tile, source, strict=True), start=-len(tile)):
        kernels = _kernels(
            made.start - used.start, made.stop - used.start, used.stop - used.start, sigma
        )
        moments = {
            (*powers, power): _along(kernels[power], moment, axis)
            for powers, moment in moments.items()
            for power in range(degree + 1 - sum(powers))
        }
    return moments


def _along(kernel: FloatArray, images: FloatArray, axis: int) -> FloatArray:
    shape = list(images.shape)
    length, shape[axis] = shape[axis], len(kernel)
    if axis == -1:
        return matmul(images.reshape(-1, length), kernel.T).reshape(shape)
    return matmul(kernel, images.reshape(*shape[:axis], length, -1)).reshape(shape)


@lru_cache(maxsize=128)
def _kernels(start: int, stop: int, length: int, sigma: float) -> FloatArray:
    """(power, made pixel, used pixel): the Gaussian times the offset, in sigmas, to each power."""
    steps = np.arange(length) - np.arange(start, stop)[:, None]
    offsets = steps / sigma
    bell = np.exp(-(offsets**2) / 2) * (np.abs(steps) <= _REACH_SIGMAS * sigma + 0.5)
    return np.array([bell * offsets**power for power in range(5)], np.float32)
