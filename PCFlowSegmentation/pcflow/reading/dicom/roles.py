"""Which image is which, from the pixels, where de-identification has removed the marks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from pcflow.reading.dicom.content import Role
from pcflow.reading.dicom.frames import Frame
from pcflow.reading.dicom.images import PixelReader
from pcflow.reading.dicom.stacks import SAME_TIME_MS, Stack
from pcflow.reading.evidence import anatomy_index
from pcflow.values import PCFlowError


def split_by_sign(stack: Stack, images: PixelReader, what: str) -> tuple[Stack, Stack]:
    """The velocity and the magnitude of a stack that holds both: only phase is negative."""
    velocities, magnitudes = [], []
    for _, group in groupby(stack.frames, lambda frame: frame.trigger_ms):
        signs = [(images.magnitude([frame]).min() < 0, frame) for frame in group]
        pair = sorted(signs, key=lambda sign: sign[0])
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


def twin_magnitudes(magnitudes: Sequence[Stack], velocity: Stack) -> list[tuple[Frame, Frame]]:
    """Each velocity frame's two magnitudes, if all have two and they are in enhanced files.

    The standard calls both anatomy and a complex difference MAGNITUDE.
    """
    frames = [frame for stack in magnitudes for frame in stack.frames]
    is_sound = all(frame.index_in_file is not None and not frame.problem for frame in frames)
    if len(frames) != 2 * len(velocity.frames) or not is_sound:
        return []
    frames.sort(key=lambda frame: frame.trigger_ms or 0.0)
    errors_ms = Stack(tuple(frames)).triggers_ms - velocity.triggers_ms.repeat(2)
    twins = list(zip(frames[::2], frames[1::2], strict=True))
    return twins if np.abs(errors_ms).max() <= SAME_TIME_MS else []


def anatomy_among(
    twins: Sequence[tuple[Frame, Frame]], velocity: Stack, images: PixelReader
) -> Stack | None:
    """The anatomy of each pair, if the other is plainly a complex difference in all of them."""
    anatomy = []
    for pair, frame in zip(twins, velocity.frames, strict=False):
        if (index := anatomy_index(images.magnitude(pair), images.stored(frame))) is None:
            return None
        anatomy.append(pair[index])
    return Stack(tuple(anatomy)) if anatomy else None
