"""A filtered field and its place in the patient, whether it came from a scan or a volume."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcflow.pipeline.filtering import Filtering, FilterSettings
from pcflow.values import BoolArray, FloatArray, IntArray

# The options that each filter reads, besides the dilation.
OPTIONS = {"favmf": ("window", "norm"), "vmf": ("window", "norm"), "walker": ("window",)}


def describe(settings: FilterSettings) -> str:
    options = [f"{name} {getattr(settings, name):g}" for name in OPTIONS.get(settings.method, ())]
    if settings.dilate_pixels:
        options.append(f"dilated by {settings.dilate_pixels}")
    return ", ".join([f"{settings.method} filter", *options])


@dataclass(frozen=True, kw_only=True, eq=False)
class Subject:
    """Voxels are (column, row, slice), from 0, in the arrays of `filtering`.

    Attributes
    ----------
    lumen
        Shaped like the filtering's mask: the voxels within the wall, which alone have a shear rate.
    voxels_to_ras : 4 x 4 array
    component_axes : (component, 3) array
        The unit vector in RAS along which each component runs. Spacing has no part in it.
    times_ms
        None where the frames have only numbers.
    """

    name: str
    filtering: Filtering
    lumen: BoolArray
    voxels_to_ras: FloatArray
    component_axes: FloatArray
    times_ms: FloatArray | None = None

    @property
    def is_slice(self) -> bool:
        return self.filtering.mask.ndim == 3

    @property
    def frame_count(self) -> int:
        return len(self.filtering.mask)

    @cached_property
    def _box(self) -> tuple[slice, ...]:
        mask = np.logical_or.reduce(self.filtering.mask)
        where = np.nonzero(mask[None] if self.is_slice else mask)
        return tuple(slice(int(index.min()), int(index.max()) + 1) for index in where)

    def boxed(self, frames: NDArray[Any]) -> NDArray[Any]:
        """An array of `filtering` as (frame, slice, row, column, ...), cut to what was filtered."""
        return (frames[:, None] if self.is_slice else frames)[:, *self._box]

    @cached_property
    def mask(self) -> BoolArray:
        """Boxed."""
        return self.boxed(self.filtering.mask)

    @property
    def box_shape(self) -> IntArray:
        """Columns, rows, slices."""
        return np.array(self.mask.shape[:0:-1])

    @cached_property
    def box_to_ras(self) -> FloatArray:
        matrix = self.voxels_to_ras.copy()
        matrix[:, 3] = matrix @ [*(span.start for span in self._box[::-1]), 1]
        return matrix

    @property
    def spacing_mm(self) -> FloatArray:
        """Between columns, rows and slices."""
        spacing_mm: FloatArray = np.linalg.norm(self.voxels_to_ras[:3, :3], axis=0)
        return spacing_mm

    @property
    def centre_ras(self) -> FloatArray:
        """The voxel in the middle of the box."""
        centre: FloatArray = self.box_to_ras[:3] @ [*(self.box_shape // 2), 1]
        return centre
