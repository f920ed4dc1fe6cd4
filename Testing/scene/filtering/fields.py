"""Flows whose velocity is known at every point in RAS, and ways to read the nodes that show them.

Nothing here uses pcflow's geometry.
"""

import numpy as np
import slicer
import vtk
from scipy.spatial.transform import Rotation
from vtkmodules.util.numpy_support import vtk_to_numpy

from pcflow.scene import workspace
from Testing.filtering import swirl

FLIP = np.array([-1, -1, 1])


def swirl_ras(points):
    """The swirl scan's pixel points, by DICOM's formula."""
    in_plane_mm = np.asarray(points, float) * swirl.SPACING_MM[::-1]
    return ((10, -20, 30) + in_plane_mm @ swirl.AXES[:2]) * FLIP


def helix(ras, centre, axis, radius_mm, turning=60, along=80):
    """cm/s in a straight tube: right-handed about `axis`, and parabolic."""
    across = (ras - centre) - np.multiply.outer((ras - centre) @ axis, axis)
    profile = np.maximum(1 - (across**2).sum(axis=-1, keepdims=True) / radius_mm**2, 0)
    return profile * (turning * np.cross(axis, across) / radius_mm + along * axis)


def swirl_truth(ras, frame):
    centre, axis = swirl_ras(swirl.CENTRE), swirl.AXES[2] * FLIP
    return swirl.PULSE[frame] * helix(ras, centre, axis, swirl.RADIUS_MM)


def open_swirl(noise_cm_s=6.0, name="AAo", **fields):
    scan, contours, _ = swirl.swirl(noise_cm_s, **fields)
    flow_scan = workspace().add(scan)
    flow_scan.configure(correct_offset=False)
    flow_scan.add_vessel(name, contours)
    return flow_scan


def shrink(flow_scan, name="AAo", frame=1):
    wall = flow_scan.result.vessels[name].contours.points[frame]
    flow_scan.redraw(name, (2 * wall + wall.mean(axis=0)) / 3, frame)


def arrows(model):
    """Each arrow's tail, and the way from there to its tip."""
    corners = vtk_to_numpy(model.GetPolyData().GetPoints().GetData()).reshape(-1, 4, 3)
    return corners[:, 0].copy(), corners[:, 1] - corners[:, 0]


def voxel_centres(volume):
    matrix = vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(matrix)
    to_ras = slicer.util.arrayFromVTKMatrix(matrix)
    kji = np.indices(volume.GetImageData().GetDimensions()[::-1])
    return np.moveaxis(kji[::-1], 0, -1) @ to_ras[:3, :3].T + to_ras[:3, 3]


def table_cells(table):
    """{quantity: (before, after)}."""
    return {
        table.GetCellText(row, 0): (table.GetCellText(row, 1), table.GetCellText(row, 2))
        for row in range(table.GetNumberOfRows())
        if table.GetCellText(row, 2)
    }


def texts(result):
    return {row.label: row.texts for row in result.table()}


class Tube:
    """A helix in a vector volume on an oblique grid whose voxels have three different sides."""

    radius_mm = 10.0

    def __init__(
        self, *, noise_cm_s=0.0, axes="RAS", per_cm_s=1.0, slices=6, frames=None,
        angles=(20, -30, 65), spacing_mm=(1.0, 1.3, 2.0), size=(48, 30),
    ):  # fmt: skip
        """A negative spacing makes the grid left-handed."""
        steps = Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * spacing_mm
        self.directions = steps / np.abs(spacing_mm)
        self.to_ras = np.block([[steps, np.array([[12.0], [-7], [40]])], [0, 0, 0, 1]])
        self.axis = self.directions[:, 2]
        self.centre = self.to_ras[:3] @ (size[0] * 0.65, size[1] / 2, 0, 1)
        self.ras = voxel_centres(self._volume("Scalar", np.zeros((slices, *size[::-1]))))
        self.mask = self.truth(self.ras).any(axis=-1)
        to_stored = {"RAS": np.eye(3), "LPS": np.diag(FLIP), "IJK": self.directions}[axes]
        self.to_stored = to_stored * per_cm_s

        rng = np.random.default_rng(1)
        volumes = []
        for frame in range(frames or 1):
            cm_s = self.truth(self.ras, frame) + rng.normal(0, noise_cm_s, self.ras.shape)
            volume = self._volume("Vector", (cm_s @ self.to_stored).astype(np.float32))
            if axes == "RAS":
                volume.SetVoxelVectorType(volume.VoxelVectorTypeSpatial)
            volumes.append(volume)
        if frames:
            self.sequence, self.browser, self.vectors = as_sequence(volumes, "Flow")
        else:
            self.vectors = slicer.mrmlScene.AddNode(volumes[0])
            self.vectors.SetName("Flow")
        self.magnitude = slicer.mrmlScene.AddNode(self._volume("Scalar", 100.0 + 200 * self.mask))
        self.magnitude.SetName("Anatomy")
        self.magnitude.CreateDefaultDisplayNodes()
        self.segmentation = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode", "Vessels")
        self.segmentation.CreateDefaultDisplayNodes()
        self.segmentation.GetSegmentation().AddEmptySegment("Segment_1", "Aorta")
        self.paint(self.mask)

    def _volume(self, kind, array):
        volume = getattr(slicer, f"vtkMRML{kind}VolumeNode")()
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(self.to_ras))
        slicer.util.updateVolumeFromArray(volume, array)
        return volume

    def truth(self, ras, frame=0):
        return helix(ras, self.centre, self.axis, self.radius_mm) / (1 + frame)

    def paint(self, mask, segment_id="Segment_1"):
        slicer.util.updateSegmentBinaryLabelmapFromArray(
            mask.astype(np.uint8), self.segmentation, segment_id, self.magnitude
        )


def as_sequence(nodes, name, browser=None):
    """The sequence, its browser and its proxy."""
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for index, node in enumerate(nodes):
        sequence.SetDataNodeAtValue(node, str(40 * index))
    browser = browser or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode")
    browser.AddSynchronizedSequenceNode(sequence)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return sequence, browser, browser.GetProxyNode(sequence)
