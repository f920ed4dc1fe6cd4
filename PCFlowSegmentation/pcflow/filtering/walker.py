"""Walker's standard-deviation filter, as Sundareswaran et al. describe it for comparison."""

import numpy as np

from pcflow.filtering.field import Field, Options, Output, squared_length, windows

# Random phase spreads over 0.58 of VENC, and a parabola 16 pixels wide over 0.2 of its peak.
SPREAD_LIMIT_SHARE_OF_PEAK = 0.25


def walker(field: Field, options: Options) -> Output:
    """Zero each component, on its own, where its standard deviation in the window is high.

    Membership is the share of a pixel's components that were kept.
    """
    variances = [
        batch.average(batch.vectors**2) - batch.average(batch.vectors) ** 2
        for batch in windows(field, options.window)
    ]
    space = tuple(range(-field.spatial_dims, 0))
    squared_peak = squared_length(field.vectors).max(axis=space, keepdims=True)
    limit = SPREAD_LIMIT_SHARE_OF_PEAK**2 * squared_peak
    kept = field.from_pixels(np.concatenate(variances, axis=1)) <= limit
    return field.vectors * kept, kept.mean(axis=0, dtype=np.float32)
