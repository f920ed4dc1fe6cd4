"""The order of the frames: those with fast, bright blood go first."""

import numpy as np

from pcflow.values import BoolArray, FloatArray, pixel_coverage


def median_velocities(velocity: FloatArray, walls: FloatArray) -> FloatArray:
    """Each frame's median velocity inside (frame, node, 2) walls; 0 where they hold no pixel."""
    coverage = pixel_coverage(walls, (velocity.shape[1], velocity.shape[2]))
    medians = np.zeros(len(walls))
    for frame, (values, shares) in enumerate(
        zip(coverage.crop(velocity), coverage.shares, strict=True)
    ):
        if shares.any():
            medians[frame] = np.median(values[shares >= shares.max() / 2])
    return medians


def k_means_high_class(values: FloatArray) -> BoolArray:
    """Which values fall in the higher of two k-means classes. If all are equal, all do.

    In one dimension the best classes lie either side of a threshold, so trying every threshold
    gives the exact optimum, with no random start.
    """
    rising = np.sort(values)
    if rising[0] == rising[-1]:
        return np.ones(len(values), dtype=bool)
    low_counts = np.arange(1, len(values))
    low_sums = np.cumsum(rising - rising.mean())[:-1]
    between_classes = low_sums**2 / (low_counts * (len(values) - low_counts))
    high: BoolArray = values > rising[between_classes.argmax()]
    return high


def processing_order(medians: FloatArray, seed_frame: int) -> list[tuple[int, int]]:
    """Every frame once, each with the processed neighbour that it starts from.

    The first is the seed's frame if that has high velocity and otherwise the fastest frame; it
    is its own neighbour. Then come the rest of its high-velocity interval, the frames after
    that interval, and the frames before it.
    """
    forward = medians * np.sign(medians[np.abs(medians).argmax()])
    high = k_means_high_class(forward)
    start = seed_frame if high[seed_frame] else int(forward.argmax())
    low_frames = np.flatnonzero(~high)
    first = int(low_frames[low_frames < start].max(initial=-1)) + 1
    end = int(low_frames[low_frames > start].min(initial=len(high)))
    return [
        (start, start),
        *((frame, frame - 1) for frame in range(start + 1, end)),
        *((frame, frame + 1) for frame in reversed(range(first, start))),
        *((frame, frame - 1) for frame in range(end, len(high))),
        *((frame, frame + 1) for frame in reversed(range(first))),
    ]
