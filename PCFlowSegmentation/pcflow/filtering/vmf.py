"""The vector median filter, equations 3 and 4 of Sundareswaran et al."""

import numpy as np

from pcflow.filtering.field import Field, Options, Output, Windows, squared_length, windows
from pcflow.values import FloatArray


def vmf(field: Field, options: Options) -> Output:
    """Replace every vector with its window's vector median. Membership is 1 where it is its own."""
    batches = [vector_median(batch, options.norm) for batch in windows(field, options.window)]
    medians = field.from_pixels(np.concatenate(batches, axis=1))
    return medians, (medians == field.vectors).all(axis=0).astype(np.float32)


def gamma_norm(vectors: FloatArray, gamma: float) -> FloatArray:
    """The length of (component, ...) vectors under the norm of equation 3."""
    length: FloatArray
    if gamma == 2:
        length = np.sqrt(squared_length(vectors))
    elif gamma == np.inf:
        length = np.abs(vectors).max(axis=0)
    else:
        # High powers of small differences would vanish in single precision.
        length = (np.abs(vectors, dtype=np.float64) ** gamma).sum(axis=0) ** (1 / gamma)
    return length


def distance_sums(batch: Windows, gamma: float) -> FloatArray:
    """Equation 3: D, the (place, pixel) sum of a vector's distances to the rest of its window."""
    vectors = batch.vectors.astype(np.float32, copy=False)
    counts = None if batch.inside.all() else batch.inside.astype(np.float32)
    sums = np.zeros(batch.inside.shape, np.float32)
    for place in range(len(sums) - 1):
        later = slice(place + 1, None)
        distances = gamma_norm(vectors[:, later] - vectors[:, place, None], gamma)
        if counts is not None:
            distances *= counts[later]
            distances *= counts[place]
        sums[place] += distances.sum(axis=0)
        sums[later] += distances
    sums[~batch.inside] = np.inf
    return sums


def vector_median(batch: Windows, gamma: float) -> FloatArray:
    """Equation 4: M, the (component, pixel) vector with the least D. A tie keeps the centre."""
    sums = distance_sums(batch, gamma)
    sums[0] *= 1 - 1e-6  # so that rounding does not break the tie
    return batch.vectors[:, sums.argmin(axis=0), np.arange(sums.shape[1])]
