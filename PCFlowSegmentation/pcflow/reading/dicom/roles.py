"""Which image is which, from the pixels, where de-identification has removed the marks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from pcflow.reading.dicom.content import Role
from pcflow.reading.dicom.frames import Frame
from pcflow.reading.dicom.images import Images
from pcflow.reading.dicom.stacks import SAME_TIME_MS, Stack
from pcflow.values import PCFlowError

# Repeats of one anatomy differ by a few per cent.
MIN_MOTION_RATIO = 1.5


def split_by_sign(stack: Stack, images: Images, what: str) -> tuple[Stack, Stack]:
    """The velocity and the magnitude of a stack that holds both: only phase is negative."""
    velocities, magnitudes = [], []
    for _, group in groupby(stack.frames, lambda frame: frame.trigger_ms):
        pair = sorted(((_is_negative(f, images), f) for f in group), key=lambda item: item[0])
        if [is_negative for is_negative, _ in pair] != [False, True]:
            raise PCFlowError(
                f"{what} does not mark which images are phase, and at the time of "
                f"{pair[0][1]} there is not exactly one of each: a frame is missing or "
                "doubled. Export it again with its private tags."
            )
        (_, magnitude), (_, velocity) = pair
        magnitudes.append(magnitude)
        velocities.append(velocity._replace(content=velocity.content._replace(role=Role.VELOCITY)))
    return replace(stack, frames=tuple(velocities)), replace(stack, frames=tuple(magnitudes))


def _is_negative(frame: Frame, images: Images) -> bool:
    stored = images.stored(frame)
    slope, intercept = frame.rescale
    is_data = stored != frame.content.encoding.no_data
    return bool(np.any((stored * slope + intercept < 0) & is_data))


def twin_magnitudes(magnitudes: Sequence[Stack], velocity: Stack) -> list[tuple[Frame, Frame]]:
    """Each velocity frame's two magnitudes, if all have two and they are in enhanced files.

    The standard calls both anatomy and a complex difference MAGNITUDE.
    """
    frames = [frame for stack in magnitudes for frame in stack.frames]
    if len(frames) != 2 * len(velocity.frames):
        return []
    if any(frame.index_in_file is None or frame.problem for frame in frames):
        return []
    frames.sort(key=lambda frame: frame.trigger_ms or 0.0)
    errors_ms = Stack(tuple(frames)).triggers_ms - velocity.triggers_ms.repeat(2)
    if np.abs(errors_ms).max() > SAME_TIME_MS:
        return []
    return list(zip(frames[::2], frames[1::2], strict=True))


def anatomy_among(
    twins: Sequence[tuple[Frame, Frame]], velocity: Stack, images: Images
) -> Stack | None:
    """The anatomy of each pair, if the other is plainly a complex difference in all of them.

    That is dark wherever phase is at rest, so more of its signal lies on moving pixels.
    """
    anatomy = []
    for pair, frame in zip(twins, velocity.frames, strict=True):
        phase = images.stored(frame)
        motion = np.square(phase - np.median(phase))
        signals = [images.magnitude([twin])[0] for twin in pair]
        if min(signal.sum() for signal in signals) <= 0:
            return None
        motions = [float(np.average(motion, weights=signal)) for signal in signals]
        if max(motions) <= MIN_MOTION_RATIO * min(motions):
            return None
        anatomy.append(pair[motions.index(min(motions))])
    return Stack(tuple(anatomy))
