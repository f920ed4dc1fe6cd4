"""Any vector volume or sequence of them, with a segment, as arrays for the filters."""

import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray
from vtkmodules.util.numpy_support import vtk_to_numpy

from pcflow.scene import images, labelmaps, space
from pcflow.scene.nodes import Node
from pcflow.scene.workspaces import workspace
from pcflow.values import BoolArray, FloatArray, PCFlowError
from pcflow.values.errors import choose

CM_S_PER_UNIT = {"cm/s": 1.0, "m/s": 100.0, "mm/s": 0.1}
AXES = {
    "RAS": "RAS: right, anterior, superior",
    "LPS": "LPS: left, posterior, superior",
    "IJK": "IJK: along the image's columns, rows and slices",
}
VECTORS, SCALARS = "vtkMRMLVectorVolumeNode", "vtkMRMLScalarVolumeNode"
SEGMENTATION, SEQUENCE = "vtkMRMLSegmentationNode", "vtkMRMLSequenceNode"


def foreign_nodes(node_class: str) -> list[Node]:
    """The scene's nodes of just this class that PCFlow did not make to show something."""
    records = [flow_scan.record for flow_scan in workspace().scans]
    return [
        node
        for node in slicer.util.getNodesByClass(node_class)
        if node.GetClassName() == node_class
        and not (node.GetHideFromEditors() or node.GetAttribute("PCFlow.Map"))
        and not any(record.owns(node) for record in records)
    ]


def sequence_or_self(node: Node) -> Node:
    """The sequence of which a node shows one frame, if any."""
    logic = slicer.modules.sequences.logic()
    browser = node.GetScene() and logic.GetFirstBrowserNodeForProxyNode(node)
    return browser.GetSequenceNode(node) if browser else node


def browser_of(node: Node) -> Node | None:
    logic = slicer.modules.sequences.logic()
    return logic.GetFirstBrowserNodeForSequenceNode(node) if node.IsA(SEQUENCE) else None


def shown_node(node: Node | None) -> Node | None:
    """What stands for it in the views: a sequence's proxy, or the node itself."""
    if node is None or not node.IsA(SEQUENCE):
        return node
    browser = browser_of(node)
    return browser and browser.GetProxyNode(node)


def frames_of(node: Node) -> list[Node]:
    return images.data_nodes(node) if node.IsA(SEQUENCE) else [node]


def stated_axes(volume: Node) -> str | None:
    """Slicer keeps a spatial vector in RAS. Of any other kind it knows nothing."""
    spatial = (volume.VoxelVectorTypeSpatial, volume.VoxelVectorTypeSpatialCovariant)
    return "RAS" if volume.GetVoxelVectorType() in spatial else None


def segment_names(segmentation: Node) -> dict[str, str]:
    """By segment ID."""
    segments = segmentation.GetSegmentation()
    return {key: segments.GetSegment(key).GetName() for key in segments.GetSegmentIDs()}


@dataclass(frozen=True, kw_only=True)
class VolumeSource:
    """Each node may be a sequence. `of` is the way to make one from what a user chose."""

    vectors: Node
    segmentation: Node
    segment_id: str
    magnitude: Node | None
    axes: str
    unit: str

    @classmethod
    def of(
        cls,
        vectors: Node,
        segmentation: Node,
        segment: str | None = None,
        *,
        unit: str,
        axes: str | None = None,
        magnitude: Node | None = None,
    ) -> "VolumeSource":
        """`segment` is an ID or a name, and may be left out if there is only one."""
        vectors = _checked(vectors, VECTORS, "a vector volume")
        segmentation = _checked(segmentation, SEGMENTATION, "a segmentation")
        choose(CM_S_PER_UNIT, unit, "unit")
        if (axes := axes or stated_axes(frames_of(vectors)[0])) is None:
            raise PCFlowError(
                f"{vectors.GetName()} does not say which way its components point. "
                f"Choose one of: {', '.join(AXES)}."
            )
        choose(AXES, axes, "set of axes")
        names = segment_names(shown_node(segmentation) or frames_of(segmentation)[0])
        named = [key for key, name in names.items() if segment in (None, name)]
        if segment not in names and len(named) != 1:
            raise PCFlowError(
                f"Choose one segment of {segmentation.GetName()}. "
                f"It has: {', '.join(names.values()) or 'none yet'}."
            )
        return cls(
            vectors=vectors,
            segmentation=segmentation,
            segment_id=segment if segment and segment in names else named[0],
            magnitude=magnitude and _checked(magnitude, SCALARS, "a scalar volume"),
            axes=axes,
            unit=unit,
        )

    @property
    def nodes(self) -> list[Node]:
        return list(filter(None, (self.vectors, self.segmentation, self.magnitude)))

    @property
    def name(self) -> str:
        names = segment_names(shown_node(self.segmentation) or frames_of(self.segmentation)[0])
        return f"{names.get(self.segment_id, self.segment_id)} of {self.vectors.GetName()}"

    @property
    def voxels_to_ras(self) -> FloatArray:
        return space.ijk_to_ras(frames_of(self.vectors)[0])

    @property
    def directions(self) -> FloatArray:
        """As rows, the unit vectors in RAS along columns, rows and slices."""
        return space.unit_axes(self.voxels_to_ras)[:3, :3].T

    @property
    def to_image_cm_s(self) -> FloatArray:
        """A stored vector times this matrix is in cm/s along columns, rows and slices."""
        to_ras = {"RAS": np.eye(3), "LPS": np.diag(space.LPS_TO_RAS), "IJK": self.directions}
        matrix: FloatArray = to_ras[self.axes] @ np.linalg.inv(self.directions)
        return matrix * CM_S_PER_UNIT[self.unit]

    def read_vectors(self) -> list[NDArray[Any]]:
        """Each frame as (slice, row, column, 3). These are the volumes' own arrays."""
        first, name = frames_of(self.vectors)[0], self.vectors.GetName()
        frames = self._arrays(self.vectors)
        is_colour = first.GetVoxelVectorType() == first.VoxelVectorTypeColorRGB
        if is_colour or any(frame.shape[3:] != (3,) for frame in frames):
            raise PCFlowError(f"{name} does not hold velocities of three components.")
        if 1 in frames[0].shape[1:3]:
            raise PCFlowError(f"{name} is one voxel wide. Store a single slice along the K axis.")
        if not np.allclose(self.directions @ self.directions.T, np.eye(3), atol=5e-3):
            raise PCFlowError(f"The axes of {name} are not at right angles. Resample it first.")
        return frames

    def read_magnitudes(self) -> list[NDArray[Any]] | None:
        if self.magnitude is None:
            return None
        return self._for_each_frame(self._arrays(self.magnitude), self.magnitude)

    def read_masks(self) -> list[BoolArray]:
        """The segment on the vectors' grid."""
        _refuse_transform(self.segmentation)
        grid = slicer.vtkOrientedImageData()
        grid.SetExtent(frames_of(self.vectors)[0].GetImageData().GetExtent())
        grid.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(self.voxels_to_ras))
        masks = [_mask(node, self.segment_id, grid) for node in frames_of(self.segmentation)]
        if not any(mask.any() for mask in masks):
            raise PCFlowError(
                f"The segment is empty, or lies outside {self.vectors.GetName()}. "
                "Mark the vessel's lumen in Segment Editor."
            )
        return self._for_each_frame(masks, self.segmentation)

    def _arrays(self, node: Node) -> list[NDArray[Any]]:
        _refuse_transform(node)
        volumes, first = frames_of(node), frames_of(self.vectors)[0]
        if not volumes or not all(v.GetImageData() for v in (first, *volumes)):
            raise PCFlowError(f"{node.GetName()} holds no image.")
        size, to_ras = first.GetImageData().GetDimensions(), self.voxels_to_ras
        for volume in volumes:
            is_in_place = np.allclose(space.ijk_to_ras(volume), to_ras, atol=0.01)
            if not is_in_place or volume.GetImageData().GetDimensions() != size:
                raise PCFlowError(
                    f"{node.GetName()} is not on the grid of the first frame of "
                    f"{self.vectors.GetName()}. Choose images of one acquisition."
                )
        return [slicer.util.arrayFromVolume(volume) for volume in volumes]

    def _for_each_frame(self, arrays: list[NDArray[Any]], node: Node) -> list[NDArray[Any]]:
        count = len(frames_of(self.vectors))
        if len(arrays) not in (1, count):
            raise PCFlowError(
                f"{node.GetName()} has {len(arrays)} frames and {self.vectors.GetName()} has "
                f"{count}. Give one for each frame, or one for all."
            )
        return arrays * (count // len(arrays))

    def stamp(self, node: Node) -> list[object]:
        """Quick, and changes whenever one of `nodes` may have; saving it does so too."""
        shown = shown_node(node)
        stamp: list[object] = [shown and shown.GetTransformNodeID()]
        for frame in frames_of(node):
            if node is self.segmentation:
                segment = frame.GetSegmentation().GetSegment(self.segment_id)
                data = segment and segment.GetRepresentation(labelmaps.LABELMAP)
            else:
                data = frame.GetImageData()
                stamp.append(space.ijk_to_ras(frame).tolist())
            stamp.append(data and data.GetMTime())
        return stamp

    def checksum(self, node: Node) -> int:
        """Of all that the filter reads in one of `nodes`, but for the grid's place."""
        checksum = 0
        for array in self.read_masks() if node is self.segmentation else self._arrays(node):
            checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
        return checksum


def _checked(node: Node, node_class: str, what: str) -> Node:
    if not hasattr(node, "GetScene") or node.GetScene() is None:
        raise PCFlowError(f"Choose {what} that is in the scene.")
    node = sequence_or_self(node)
    if {frame.GetClassName() for frame in frames_of(node)} != {node_class}:
        raise PCFlowError(f"{node.GetName()} is not {what}, nor a sequence of them.")
    return node


def _refuse_transform(node: Node) -> None:
    if (shown := shown_node(node)) and shown.GetParentTransformNode():
        raise PCFlowError(
            f"{shown.GetName()} is under a transform, which moves voxels but does not turn "
            "vectors. Remove the transform."
        )


def _mask(segmentation: Node, segment_id: str, grid: Node) -> BoolArray:
    shape = grid.GetDimensions()[::-1]
    labelmap, resampled = slicer.vtkOrientedImageData(), slicer.vtkOrientedImageData()
    if segmentation.GetSegmentation().GetSegment(segment_id):
        segmentation.CreateBinaryLabelmapRepresentation()
        segmentation.GetBinaryLabelmapRepresentation(segment_id, labelmap)
    resample = slicer.vtkOrientedImageDataResample.ResampleOrientedImageToReferenceOrientedImage
    if labelmap.IsEmpty() or not resample(labelmap, grid, resampled) or resampled.IsEmpty():
        return np.zeros(shape, bool)
    mask: BoolArray = vtk_to_numpy(resampled.GetPointData().GetScalars()).reshape(shape) > 0
    return mask
