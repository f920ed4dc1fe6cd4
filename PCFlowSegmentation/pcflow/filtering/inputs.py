"""Checks on the arrays that users pass. Nothing is copied, since a 4D volume is large."""

from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage

from pcflow.values import BoolArray, PCFlowError
from pcflow.values.arrays import finite_array

MAX_DILATION_PIXELS = 20

Shape = tuple[int, ...]


def checked_vectors(vectors: ArrayLike, spatial_dims: int) -> NDArray[Any]:
    """`vectors` as a finite (..., *space, component) array."""
    if not isinstance(spatial_dims, Integral) or spatial_dims not in (2, 3):
        raise PCFlowError(
            f"spatial_dims must be 2 for slices or 3 for volumes, not {spatial_dims!r}."
        )
    array = finite_array(vectors, "vectors")
    if array.ndim <= spatial_dims or array.shape[-1] not in (1, 3) or array.size == 0:
        axes = "row, column" if spatial_dims == 2 else "slice, row, column"
        raise PCFlowError(
            f"vectors must have shape (..., {axes}, component) with 1 or 3 components, not "
            f"{array.shape}. For through-plane velocity alone, pass velocity[..., None]."
        )
    return array


def image_frames(image: ArrayLike, what: str, shape: Shape, space: Shape) -> NDArray[Any]:
    """An image for each frame, or one for all, as (frame, *space)."""
    array = finite_array(image, what)
    if array.shape not in (shape, space):
        alternative = "" if shape == space else f", or {space} for all frames alike"
        raise PCFlowError(
            f"{what} has shape {array.shape}, but these vectors need {shape}{alternative}. "
            "Give both on the same grid."
        )
    return np.broadcast_to(array, shape).reshape(-1, *space)


def mask_frames(
    mask: ArrayLike | None, shape: Shape, space: Shape, dilate_pixels: int
) -> BoolArray:
    """The (frame, *space) pixels to filter: the mask, widened, or else all of them."""
    check_dilation(dilate_pixels)
    inside = image_frames(np.ones(space, bool) if mask is None else mask, "mask", shape, space) != 0
    if not inside.any():
        raise PCFlowError("The mask is empty. Mark the vessel in it, or leave the mask out.")
    if dilate_pixels:
        for frame in inside:
            if frame.any():
                frame[...] = ndimage.distance_transform_edt(~frame) <= dilate_pixels
    return np.asarray(inside)


def check_dilation(dilate_pixels: int) -> None:
    if not isinstance(dilate_pixels, Integral) or not 0 <= dilate_pixels <= MAX_DILATION_PIXELS:
        raise PCFlowError(
            f"The mask can be dilated by 0 to {MAX_DILATION_PIXELS} whole pixels, "
            f"not {dilate_pixels!r}."
        )
