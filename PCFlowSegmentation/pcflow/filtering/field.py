"""What every filter is given and returns, and the windows that several of them look through."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from numbers import Integral, Real

import numpy as np

from pcflow.values import BoolArray, FloatArray, PCFlowError

WINDOWS = (3, 5, 7, 9)

# Noise under this share of a frame's root-mean-square velocity is not worth removing.
NEGLIGIBLE_NOISE_SHARE = 0.025

# Windows are handled in batches of about this many vectors, which stay in the processor's cache.
_VECTORS_PER_BATCH = 80_000


@dataclass(frozen=True, eq=False)
class Field:
    """A few frames of a vector field, where space is (row, column) or (slice, row, column).

    Attributes
    ----------
    vectors : (component, frame, *space) array
        Zero outside the mask, and scaled so that each frame's largest value is about 1.
    inside : (frame, *space) array
        The mask. No frame of it is empty, and no filter looks outside it.
    magnitude : (frame, *space) array, optional
    """

    vectors: FloatArray
    inside: BoolArray
    magnitude: FloatArray | None = None

    @property
    def spatial_dims(self) -> int:
        return self.inside.ndim - 1

    @cached_property
    def relative_magnitude(self) -> FloatArray:
        """Magnitude over its frame's mean in the mask: 1 if there is none, and 0 outside."""
        if self.magnitude is None:
            return self.inside.astype(np.float32)
        magnitude = np.abs(self.magnitude, dtype=np.float32) * self.inside
        mean = self.frame_mean(magnitude)
        relative = self.inside.astype(np.float32)
        np.divide(magnitude, mean, out=relative, where=mean > 0)
        return relative

    @property
    def negligible_noise(self) -> FloatArray:
        """For each frame, shaped to broadcast."""
        mean_square = self.frame_mean(squared_length(self.vectors)) / len(self.vectors)
        return np.asarray(NEGLIGIBLE_NOISE_SHARE * np.sqrt(mean_square), np.float32)

    @property
    def wall_pixels(self) -> BoolArray:
        """The pixels of the mask that share a side with one outside it."""
        outside = (~self.inside).astype(np.float32)
        return self.inside & (neighbour_sum(outside, self.spatial_dims) > 0)

    def frame_mean(self, images: FloatArray) -> FloatArray:
        """Each frame's mean over the mask of images that are 0 outside it, shaped to broadcast."""
        space = tuple(range(1, self.inside.ndim))
        counts = self.inside.sum(space, np.float32, keepdims=True)
        mean: FloatArray = images.sum(space, keepdims=True) / counts
        return mean

    def from_pixels(self, values: FloatArray) -> FloatArray:
        """(..., pixel) values of the pixels inside as (..., frame, *space) images."""
        images = np.zeros((*values.shape[:-1], *self.inside.shape), values.dtype)
        for index in np.ndindex(values.shape[:-1]):
            images[index][self.inside] = values[index]
        return images


@dataclass(frozen=True)
class Options:
    """`window` is the width in pixels, and `norm` the gamma, of the vector median."""

    window: int
    norm: float

    def __post_init__(self) -> None:
        if not isinstance(self.window, Integral) or self.window not in WINDOWS:
            widths = ", ".join(map(str, WINDOWS))
            raise PCFlowError(f"The window must be one of {widths} pixels, not {self.window!r}.")
        if not (isinstance(self.norm, Real) and float(self.norm) >= 1):
            raise PCFlowError(f"The norm must be 1 or more (2 is Euclidean), not {self.norm!r}.")


# The filtered vectors and the membership, shaped like a field's `vectors` and `inside`.
Output = tuple[FloatArray, FloatArray]


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows W round a batch of pixels. Place 0 is the pixel itself.

    `vectors` is (component, place, pixel), and `inside` (place, pixel). Places outside the mask
    or the image hold zero and do not count.
    """

    vectors: FloatArray
    inside: BoolArray

    @property
    def centre(self) -> FloatArray:
        return self.vectors[:, 0]

    def average(self, values: FloatArray) -> FloatArray:
        """Each window's mean of (..., place, pixel) values, which are zero where not inside."""
        mean: FloatArray = values.sum(axis=-2) / self.inside.sum(axis=0, dtype=values.dtype)
        return mean


def windows(field: Field, width: int) -> Iterator[Windows]:
    """The window round each pixel inside the mask, in the order of `Field.from_pixels`."""
    reach = width // 2
    border = [(0, 0)] + [(reach, reach)] * field.spatial_dims
    inside = np.pad(field.inside, border)
    vectors = np.pad(field.vectors, [(0, 0), *border]).reshape(len(field.vectors), -1)
    strides = np.cumprod([1, *inside.shape[:1:-1]])
    steps = np.array(list(product(range(-reach, reach + 1), repeat=field.spatial_dims)))
    offsets = steps[np.argsort((steps**2).sum(axis=1), kind="stable")] @ strides

    pixels = np.flatnonzero(inside)
    batch = max(1, _VECTORS_PER_BATCH // len(offsets))
    for start in range(0, len(pixels), batch):
        places = offsets[:, None] + pixels[start : start + batch]
        yield Windows(vectors.take(places, axis=1), inside.take(places))


def dot(first: FloatArray, second: FloatArray) -> FloatArray:
    """Of (component, ...) vectors."""
    products: FloatArray = np.einsum("c...,c...->...", first, second)
    return products


def squared_length(vectors: FloatArray) -> FloatArray:
    return dot(vectors, vectors)


def neighbour_sum(images: FloatArray, spatial_dims: int) -> FloatArray:
    """For each pixel of (..., *space) images, the sum of those that share a side with it."""
    total = np.zeros_like(images)
    for axis in range(-spatial_dims, 0):
        given, summed = images.swapaxes(axis, 0), total.swapaxes(axis, 0)
        summed[1:] += given[:-1]
        summed[:-1] += given[1:]
    return total
