"""Array types, and the checks that numbers pass on their way into a value."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pcflow.values.errors import PCFlowError

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def frozen_array(
    values: ArrayLike, what: str, dtype: type[np.floating[Any]] | None = None
) -> FloatArray:
    """A read-only, finite float copy of `values`.

    Without `dtype`, the smaller of float32 and float64 that holds the input exactly. An array
    that is already frozen is shared, so that `dataclasses.replace` copies only what changes.
    """
    try:
        given = np.asarray(values)
    except ValueError as error:
        raise PCFlowError(f"{what} must be an array whose rows are equally long.") from error
    if given.dtype.kind not in "biuf":
        raise PCFlowError(f"{what} must hold real numbers, not {given.dtype}.")
    wanted = np.dtype(dtype or np.result_type(given.dtype, np.float32))
    is_frozen = given.flags.owndata and given.flags.c_contiguous and not given.flags.writeable
    array = given if is_frozen and given.dtype == wanted else given.astype(wanted, order="C")
    if not np.isfinite(array).all():
        first = tuple(np.argwhere(~np.isfinite(array))[0].tolist())
        raise PCFlowError(
            f"{what} holds NaN or infinity, first at index {first}. Replace those values."
        )
    array.flags.writeable = False
    return array


def finite_number(value: object, what: str) -> float:
    """`value` as a float, if it is a finite number."""
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise PCFlowError(f"{what} must be a finite number, not {value!r}.")
    return float(value)


def positive_number(value: object, what: str) -> float:
    """`value` as a float, if it is finite and above zero."""
    number = finite_number(value, what)
    if number <= 0:
        raise PCFlowError(f"{what} must be above zero, not {number:g}.")
    return number


def frame_index(value: object) -> int:
    """`value` as an int, if it can number a frame."""
    if not isinstance(value, numbers.Integral) or int(value) < 0:
        raise PCFlowError(f"A frame is a whole number counted from 0, not {value!r}.")
    return int(value)
