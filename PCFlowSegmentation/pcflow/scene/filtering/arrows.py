"""Velocity as arrows in RAS, for the voxels that a plane cuts."""

import numpy as np
import vtk
from vtkmodules.util.numpy_support import numpy_to_vtk

from pcflow.scene.filtering.subject import Subject
from pcflow.scene.nodes import Node
from pcflow.values import FloatArray

MOST_ACROSS = 22
LENGTH_IN_GAPS = 1.6  # of a fast arrow, against the distance between arrows
HEAD_LENGTH, HEAD_HALF_WIDTH = 0.3, 0.14  # as shares of an arrow
# Of the whole speed: slower flow in the plane is not magnified. A volume can be seen from any side.
LEAST_SHARE_IN_SLICE, LEAST_SHARE_IN_VOLUME = 0.1, 0.33


class Arrows:
    """One scale serves every frame, before and after.

    A slice view shows only the part of an arrow that lies in its plane. Flow across a slice is
    far faster than flow within it, so the in-plane speeds set the scale.
    """

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        spacing_mm = subject.spacing_mm
        gap_mm = max((subject.box_shape * spacing_mm)[:2].max() / MOST_ACROSS, spacing_mm[:2].min())
        self._strides = np.maximum(np.rint(gap_mm / spacing_mm), 1).astype(int)
        self.show_in_slices = len(subject.component_axes) == 3

        vectors = subject.boxed(subject.filtering.after.vectors)[subject.mask]
        in_plane_cm_s, whole_cm_s = (
            float(np.quantile(np.linalg.norm(part, axis=1), 0.99))
            for part in (vectors[:, :2], vectors)
        )
        least_share = LEAST_SHARE_IN_SLICE if subject.is_slice else LEAST_SHARE_IN_VOLUME
        fast_cm_s = max(in_plane_cm_s, least_share * whole_cm_s, 1.0)
        self.cm_s_per_mm = fast_cm_s / (LENGTH_IN_GAPS * float(gap_mm))

    def mesh(self, vectors: FloatArray, frame: int, point: FloatArray, normal: FloatArray) -> Node:
        """A line from each voxel's centre, with a head. `point` and `normal` give the plane."""
        subject = self._subject
        voxels = np.argwhere(subject.mask[frame])[:, ::-1]
        steps_mm, origin = subject.box_to_ras[:3, :3], subject.box_to_ras[:3, 3]
        tails = voxels @ steps_mm.T + origin
        rises_mm = np.abs(normal @ steps_mm)
        across = int((rises_mm / subject.spacing_mm).argmax())
        # One layer of voxels, thinned only along the plane.
        is_cut = np.floor((tails - point) @ normal / rises_mm[across] + 0.5) == 0
        is_kept = np.delete(voxels % self._strides == 0, across, axis=1).all(axis=1) & is_cut
        velocities = subject.boxed(vectors)[frame][subject.mask[frame]][is_kept]
        tails, shafts = tails[is_kept], velocities @ subject.component_axes / self.cm_s_per_mm

        if self.show_in_slices:
            sides = np.cross(normal, shafts)  # so that it is a flat arrow's head when projected
        else:
            sides = np.linalg.norm(shafts, axis=1)[:, None] * steps_mm[:, 0] / subject.spacing_mm[0]
        tips, necks = tails + shafts, tails + (1 - HEAD_LENGTH) * shafts
        barbs = necks + HEAD_HALF_WIDTH * sides, necks - HEAD_HALF_WIDTH * sides
        return _lines(np.stack([tails, tips, *barbs], axis=1))


def _lines(corners: FloatArray) -> Node:
    """From (arrow, 4, 3) tails, tips and two barbs."""
    ends = np.add.outer(4 * np.arange(len(corners)), [0, 1, 2, 1, 3, 1])
    mesh, points, lines = vtk.vtkPolyData(), vtk.vtkPoints(), vtk.vtkCellArray()
    points.SetData(numpy_to_vtk(corners.reshape(-1, 3), deep=True))
    lines.SetData(2, numpy_to_vtk(ends.ravel(), deep=True, array_type=vtk.VTK_ID_TYPE))
    mesh.SetPoints(points)
    mesh.SetLines(lines)
    return mesh
