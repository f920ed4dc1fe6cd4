"""Which way each velocity stack was encoded, in terms of the image's axes."""

import math
from collections.abc import Sequence
from itertools import permutations

import numpy as np

from pcflow.reading.dicom.stacks import Stack
from pcflow.values import FloatArray, PCFlowError

# An encoding this far from the normal reads 1.5% low in a vessel that is cut squarely.
MAX_TILT_DEGREES = 10.0
ASSUMED_THROUGH_PLANE = (
    "The files do not settle which way velocity was encoded, so it is taken to be through the "
    "plane: check that in the protocol."
)


def image_axes(stack: Stack) -> FloatArray:
    """Rows: the image's x, its y and its normal, in LPS."""
    plane = stack.first.plane
    return np.array([plane.orientation[:3], plane.orientation[3:], plane.normal])


def encoded_direction(stack: Stack) -> FloatArray | None:
    """The LPS direction of positive velocity, if the header gives or names one."""
    encoding = stack.encoding
    if encoding.direction is not None:
        return np.array(encoding.direction)
    if encoding.named_axis is None:
        return None
    # The normal takes the name of its largest component, as the slice does. The other two names
    # are shared out so that they never stand for the same image axis.
    axes = image_axes(stack)
    orders = (order for order in permutations(range(3)) if order[np.abs(axes[2]).argmax()] == 2)
    nearest = max(orders, key=lambda order: np.abs(axes[order, range(3)]).sum())
    axis = axes[nearest[int(np.argmax(np.abs(encoding.named_axis)))]]
    signed: FloatArray = axis * math.copysign(1, axis @ encoding.named_axis)
    return signed


def span_space(stacks: Sequence[Stack]) -> bool:
    """Whether three stacks are encoded along three perpendicular directions."""
    directions = [d for stack in stacks if (d := encoded_direction(stack)) is not None]
    return len(directions) == 3 and bool(abs(np.linalg.det(directions)) > 0.95)


def alignment(stack: Stack) -> float:
    """The cosine from the slice normal to the encoding; 0 if that is unknown."""
    direction = encoded_direction(stack)
    return 0.0 if direction is None else float(direction @ stack.first.plane.normal)


def through_plane_sign(stack: Stack, what: str) -> tuple[float, tuple[str, ...]]:
    """For a scan's only encoding: +1 if positive runs along the normal, else -1; and any doubt."""
    encoding, plane = stack.encoding, stack.first.plane
    cosine = alignment(stack)
    tilt_degrees = math.degrees(math.acos(min(abs(cosine), 1)))
    if tilt_degrees <= MAX_TILT_DEGREES:
        return math.copysign(1, cosine), ()
    if encoding.named_axis and encoding.direction in (None, encoding.named_axis):
        # Near 45 degrees either of two names may stand for the normal.
        cosine = float(np.dot(encoding.named_axis, plane.normal))
        if abs(cosine) > max(plane.rising_normal) - 0.15:
            return math.copysign(1, cosine), (ASSUMED_THROUGH_PLANE,)
    if encoding.through_plane_if_alone or encoded_direction(stack) is None:
        return math.copysign(1, np.dot(plane.rising_normal, plane.normal)), (ASSUMED_THROUGH_PLANE,)
    way = "in-plane only" if tilt_degrees > 60 else f"{tilt_degrees:.0f} degrees off the normal"
    raise PCFlowError(
        f"{what} is encoded {way} ({stack.first}), but flow needs the velocity through the "
        "plane. Choose a through-plane scan."
    )


def to_image_axes(stacks: Sequence[Stack], through_sign: float) -> FloatArray:
    """The matrix from three encoded components to velocity along x, y and the flow axis."""
    wanted = image_axes(stacks[0]) * [[1], [1], [through_sign]]
    matrix = wanted @ np.linalg.inv(np.array([encoded_direction(stack) for stack in stacks]))
    # Rounded cosines must not leak one component into another.
    whole = np.round(matrix)
    exact: FloatArray = whole if np.allclose(matrix, whole, atol=2e-3) else matrix
    return exact
