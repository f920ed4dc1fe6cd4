"""Array types, and the checks that numbers pass on their way into a value."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from pcflow.values.errors import PCFlowError

FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]


def finite_array(values: ArrayLike, what: str, dtype: DTypeLike | None = None) -> NDArray[Any]:
    """`values` as an array of finite real numbers, copied only to change its type to `dtype`."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise PCFlowError(f"{what} must be an array whose rows are equally long.") from error
    if array.dtype.kind not in "biuf":
        raise PCFlowError(f"{what} must hold real numbers, not {array.dtype}.")
    array = np.asarray(array, dtype)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        first = tuple(map(int, np.unravel_index(np.isfinite(array).argmin(), array.shape)))
        raise PCFlowError(
            f"{what} holds NaN or infinity, first at index {first}. Replace those values."
        )
    return array


def frozen_array(
    values: ArrayLike, what: str, dtype: type[np.floating[Any]] | None = None
) -> FloatArray:
    """A read-only, finite float copy of `values`.

    Without `dtype`, the smaller of float32 and float64 that holds the input exactly. An array
    that is already frozen is shared, so that `dataclasses.replace` copies only what changes.
    """
    given = finite_array(values, what, dtype)
    wanted = np.result_type(given.dtype, np.float32)
    is_frozen = given.flags.owndata and given.flags.c_contiguous and not given.flags.writeable
    array = given if is_frozen and given.dtype == wanted else given.astype(wanted, order="C")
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
