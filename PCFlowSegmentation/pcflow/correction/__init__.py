"""Corrections to velocity: the background offset, and aliasing."""

from pcflow.correction.aliasing import Unwrapping, unwrap
from pcflow.correction.offset import Offset, fit_offset, phantom_offset, subtract_offset

__all__ = ["Offset", "Unwrapping", "fit_offset", "phantom_offset", "subtract_offset", "unwrap"]
