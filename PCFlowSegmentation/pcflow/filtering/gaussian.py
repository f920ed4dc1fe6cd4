"""The Gaussian low-pass filter that Sundareswaran et al. compare against."""

import numpy as np
from scipy import ndimage

from pcflow.filtering.field import Field, Options, Output
from pcflow.values import FloatArray

SIGMA_PIXELS = 1.5
WIDTH_PIXELS = 15


def gaussian(field: Field, options: Options) -> Output:
    """The Gaussian-weighted mean of the mask's pixels. Membership is 0: no pixel is kept."""

    def blur(images: FloatArray) -> FloatArray:
        space = range(-field.spatial_dims, 0)
        blurred: FloatArray = ndimage.gaussian_filter(
            images, SIGMA_PIXELS, mode="constant", radius=WIDTH_PIXELS // 2, axes=tuple(space)
        )
        return blurred

    weight = np.where(field.inside, blur(field.inside.astype(field.vectors.dtype)), 1)
    return blur(field.vectors) / weight, np.zeros(field.inside.shape, np.float32)
