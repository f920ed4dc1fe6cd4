"""How noisy each pixel is, judged from the velocities alone."""

from itertools import product

import numpy as np

from pcflow.filtering.field import Field, squared_length
from pcflow.values import FloatArray

_RUN = 4  # pixels: the shortest line that can show itself not to be a parabola


def roughness(field: Field) -> FloatArray:
    """(frame, *space): how far the smoothest short line through each pixel is from a parabola.

    Every line through a noisy pixel is rough. Beside a wall, a jet or a noisy neighbour, some
    line through a clean pixel is smooth. The result is 0 where no line fits in the mask.
    """
    border = [(0, 0)] + [(0, 1)] * field.spatial_dims
    inside = np.pad(field.inside, border)
    vectors = np.pad(field.vectors.astype(np.float32, copy=False), [(0, 0), *border])
    # NaN marks what is outside, and spreads to each line that leaves the mask.
    vectors[0, ~inside] = np.nan
    vectors = vectors.reshape(len(vectors), -1)
    strides = np.cumprod([1, *inside.shape[:1:-1]])
    steps = {
        abs(int(np.dot(direction, strides)))
        for direction in product((-1, 0, 1), repeat=field.spatial_dims)
        if 0 < np.count_nonzero(direction) <= 2
    }
    least = np.full(inside.size, np.nan, np.float32)
    for step in steps - {0}:
        differences = vectors
        for _ in range(_RUN - 1):
            differences = differences[:, step:] - differences[:, :-step]
        squares = squared_length(differences)
        for place in range(_RUN):
            part = least[place * step :][: len(squares)]
            np.fmin(part, squares, out=part)
    # A third difference has 20 times the variance of white noise.
    result = np.sqrt(np.fmax(least, 0) / (20 * len(vectors))).reshape(inside.shape)
    return result[:, *[slice(-1)] * field.spatial_dims]
