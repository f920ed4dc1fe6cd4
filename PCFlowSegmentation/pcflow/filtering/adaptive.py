"""PCFlow's own filter: equation 2 of Sundareswaran et al., with a better M and a better alpha.

M is what the neighbours predict for a vector, from local quadratics that are as wide as the flow
allows and that trust each neighbour by its noise. Alpha weighs the vector's own noise against
that prediction's error. Noise is estimated from each frame, so no setting depends on units.
"""

import numpy as np
from scipy import ndimage

from pcflow.filtering.field import Field, Options, Output, dot, squared_length
from pcflow.filtering.local_fit import blur, local_mean, predict
from pcflow.filtering.noise import discount_structures, noise_level, noise_weights
from pcflow.values import FloatArray

# Each fit as (Gaussian sigma in pixels, degree), from the steadiest to the most detailed.
PLANE_FIT, WIDE_FIT, NARROW_FIT = (4.0, 1), (2.8, 2), (1.3, 2)
# A more detailed fit is believed only beyond this many standard errors.
_DOUBT = 1.1
# Errors are put down to noise until their square is this many times its estimated variance.
_NOISE_ALLOWANCE = 2.5
# How far a wall pixel's speed may truly differ from its neighbours' trend, as a share of it.
_BOUNDARY_LAYER_SHARE = 0.08
_LAYERS = 4
# Gaussian sigmas in pixels: for pooling errors, comparing fits, and nearness to the wall.
_ERROR_SIGMA, _COMPARING_SIGMA, _WALL_SIGMA = 2.0, 3.0, 1.5
_FIT_VARIANCE_SHARE = 0.25  # how much of a prediction's own variance counts as its error
_WILD_NOISE = 2  # times the frame's mean
_TINY = 1e-12


def adaptive(field: Field, options: Options) -> Output:
    """Move each vector towards its neighbours' prediction, as far as its noise warrants."""
    vectors = field.vectors.astype(np.float32, copy=False)
    noise = noise_level(field)
    weights = noise_weights(field, noise)
    estimate = predict(vectors, weights, *PLANE_FIT)
    estimate = _refine(vectors, weights, estimate, WIDE_FIT)
    noise = discount_structures(field, noise, smooth=estimate[0])
    weights = noise_weights(field, noise)
    prediction, variance = _refine(vectors, weights, estimate, NARROW_FIT)
    prediction = _with_boundary_layer(field, vectors, weights, prediction)

    change = prediction - vectors
    misfit = squared_length(change) / len(change) - _NOISE_ALLOWANCE * noise**2
    bias = np.maximum(local_mean(misfit, weights**2, _ERROR_SIGMA), 0)
    error = _FIT_VARIANCE_SHARE * variance + bias + _TINY
    excess = np.maximum(noise**2 - field.negligible_noise**2, 0)
    share = excess / (excess + error)

    # The boundary layer changes a wall pixel's speed but not its direction, so there less of the
    # change along the flow is made than of the change across it.
    squared_speed = squared_length(prediction)
    error += _BOUNDARY_LAYER_SHARE**2 * squared_speed * field.wall_pixels
    share_along = excess / (excess + error)
    along = prediction * (dot(prediction, change) / (squared_speed + _TINY))
    change = share * (change - along) + share_along * along
    change -= share**2 * _drift(field, change, noise)
    return field.vectors + change, 1 - share - (share_along - share) / len(change)


def _drift(field: Field, change: FloatArray, noise: FloatArray) -> FloatArray:
    """Each frame's mean change, which would alter the flow. That of wild pixels is wanted."""
    ordinary = field.inside / (noise**4 + (_WILD_NOISE * field.frame_mean(noise)) ** 4 + 1e-16)
    weighted = np.stack([field.frame_mean(ordinary * part) for part in change])
    return weighted / field.frame_mean(ordinary)


def _with_boundary_layer(
    field: Field, vectors: FloatArray, weights: FloatArray, prediction: FloatArray
) -> FloatArray:
    """The prediction, scaled in each of the outer layers by what that whole layer shows.

    A boundary layer can be too thin for any local fit, but it runs all the way round the wall.
    """
    outside, space = (~field.inside).astype(np.float32), tuple(range(1, field.inside.ndim))
    blurred = ndimage.gaussian_filter(outside, _WALL_SIGMA, mode="nearest", axes=space)
    # 1 at the wall and about 0 from four pixels in, with finer steps than a distance transform.
    nearness = np.sqrt(2 * blurred)
    frames = np.arange(len(outside)).reshape(-1, *[1] * field.spatial_dims)
    layers = frames * (_LAYERS + 1) + np.rint(np.minimum(nearness, 1) * _LAYERS).astype(int)
    support, size = (
        np.bincount(layers.ravel(), (weights * product).ravel()).astype(np.float32)
        for product in (dot(vectors - prediction, prediction), squared_length(prediction))
    )
    # Each layer's least-squares gain, shrunk to nothing within one standard error.
    gains = support / (size + _TINY) * np.maximum(1 - size / (support**2 + _TINY), 0)
    scaled: FloatArray = prediction * (1 + gains[layers] * (nearness > 1.5 / _LAYERS))
    return scaled


def _refine(
    vectors: FloatArray,
    weights: FloatArray,
    estimate: tuple[FloatArray, FloatArray],
    fit: tuple[float, int],
) -> tuple[FloatArray, FloatArray]:
    """Move a prediction and its variance towards a finer fit, where that predicts better.

    No prediction has seen its own pixel, so this regression is a local cross-validation.
    """
    prediction, variance = estimate
    finer, finer_variance = predict(vectors, weights, *fit)
    step = finer - prediction
    products = np.stack([dot(vectors - prediction, step), squared_length(step)])
    support, size = blur(products * weights, _COMPARING_SIGMA, weights.ndim - 1)
    gain = np.clip((support - _DOUBT * np.sqrt(size)) / (size + _TINY), 0, 1)
    return prediction + gain * step, variance + gain**2 * (finer_variance - variance)
