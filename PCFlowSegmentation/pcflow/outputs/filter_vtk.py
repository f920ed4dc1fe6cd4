"""A filtered vessel as VTK files, with points and vectors both in the patient's LPS space.

Frames are unstructured grids, not images. An image's direction matrix turns its points but not
its vectors, and of a surface Slicer converts to RAS only one vector array; of a grid, all of them.
"""

from collections.abc import Iterator, Sequence
from typing import Any
from xml.etree import ElementTree

import numpy as np

from pcflow.pipeline.filtering import VesselFiltering, in_patient_axes
from pcflow.values import BoolArray, FloatArray

VELOCITY = "velocity_cm_s"
LONGEST_ARROW_PIXELS = 5


def frames_vtu(result: VesselFiltering) -> Iterator[bytes]:
    """Each frame's filtered pixels, as points joined into squares where all four are there."""
    from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridWriter

    for frame in range(result.scan.frame_count):
        yield _written(_grid(result, frame), vtkXMLUnstructuredGridWriter())


def arrows_vtp(result: VesselFiltering) -> bytes:
    """The frame of greatest flow as solid arrows, which Slicer does not make by itself."""
    from vtkmodules.vtkFiltersCore import vtkGlyph3D
    from vtkmodules.vtkFiltersSources import vtkArrowSource
    from vtkmodules.vtkIOXML import vtkXMLPolyDataWriter

    grid = _grid(result, result.peak_frame)
    top_speed_cm_s = grid.GetPointData().GetArray(VELOCITY).GetMaxNorm() or 1.0
    arrow, glyphs = vtkArrowSource(), vtkGlyph3D()
    glyphs.SetSourceConnection(arrow.GetOutputPort())
    glyphs.SetInputData(grid)
    glyphs.SetScaleModeToScaleByVector()
    glyphs.SetColorModeToColorByVector()
    glyphs.SetScaleFactor(LONGEST_ARROW_PIXELS * min(result.scan.spacing_mm) / top_speed_cm_s)
    glyphs.Update()
    arrows = glyphs.GetOutput()
    speeds = arrows.GetPointData().GetScalars()
    speeds.SetName("speed_cm_s")
    arrows.GetPointData().Initialize()
    arrows.GetPointData().SetScalars(speeds)
    return _written(arrows, vtkXMLPolyDataWriter())


def series_pvd(paths: Sequence[str], times_ms: FloatArray) -> bytes:
    """The list from which ParaView plays the frames at their times."""
    root = ElementTree.Element("VTKFile", type="Collection", version="0.1")
    collection = ElementTree.SubElement(root, "Collection")
    for path, time_ms in zip(paths, times_ms, strict=True):
        ElementTree.SubElement(collection, "DataSet", timestep=f"{time_ms:.10g}", file=path)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _grid(result: VesselFiltering, frame: int) -> Any:
    from vtkmodules.util.numpy_support import numpy_to_vtk
    from vtkmodules.vtkCommonCore import vtkPoints
    from vtkmodules.vtkCommonDataModel import VTK_QUAD, VTK_VERTEX, vtkUnstructuredGrid

    scan, mask = result.scan, result.mask[frame]
    grid, points = vtkUnstructuredGrid(), vtkPoints()
    points.SetData(numpy_to_vtk(scan.to_patient(np.argwhere(mask)[:, ::-1]), deep=True))
    grid.SetPoints(points)
    for corners in _cells(mask):
        grid.InsertNextCell(VTK_QUAD if len(corners) == 4 else VTK_VERTEX, len(corners), corners)
    arrays = {
        VELOCITY: in_patient_axes(scan, result.after.vectors[frame][mask]),
        "unfiltered_velocity_cm_s": in_patient_axes(scan, result.before.vectors[frame][mask]),
        "shear_rate_per_s": result.after.shear_rate_per_s[frame][mask],
        "unfiltered_shear_rate_per_s": result.before.shear_rate_per_s[frame][mask],
        "membership": result.membership[frame][mask],
        "magnitude": scan.magnitude[frame][mask],
    }
    for name, values in arrays.items():
        array = numpy_to_vtk(values.astype(np.float32), deep=True)
        array.SetName(name)
        grid.GetPointData().AddArray(array)
    grid.GetPointData().SetActiveVectors(VELOCITY)
    return grid


def _cells(mask: BoolArray) -> list[list[int]]:
    """The numbers of the points of each square, then of each point that is in no square."""
    numbers = np.where(mask, np.cumsum(mask).reshape(mask.shape) - 1, -1)
    corners = np.stack([numbers[:-1, :-1], numbers[:-1, 1:], numbers[1:, 1:], numbers[1:, :-1]], -1)
    squares = corners[(corners >= 0).all(axis=-1)]
    return [*squares.tolist(), *np.setdiff1d(numbers[mask], squares)[:, None].tolist()]


def _written(mesh: Any, writer: Any) -> bytes:
    from vtkmodules.vtkCommonCore import vtkStringArray

    space = vtkStringArray()  # the tag from which Slicer learns the coordinate system
    space.SetName("SPACE")
    space.InsertNextValue("LPS")
    mesh.GetFieldData().AddArray(space)
    writer.SetInputData(mesh)
    writer.SetDataModeToBinary()
    writer.WriteToOutputStringOn()
    writer.Write()
    return str(writer.GetOutputString()).encode()
