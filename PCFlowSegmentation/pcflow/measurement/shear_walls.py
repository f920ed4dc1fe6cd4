"""A vessel's wall in one frame, and how the velocity's slope at it follows from the pixels.

Positions are (x, y) or (x, y, z) millimetres from the first pixel: array axes in reverse.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from pcflow.values import BoolArray, Contours, FloatArray, IntArray, Scan, polygons

# These are in acquired pixels, since blur and partial volume scale with those.
NEAR_WALL_PIXELS = 2.0
_PARTIAL_VOLUME_PIXELS = 0.3
_MASK_BLUR_PIXELS = 1.5
_POINTS_PER_PIXEL, _FEWEST_POINTS = 2, 16
_FITTED_PIXELS, _MOST_OVERSAMPLING = {2: 60, 3: 120}, 4
_POINTS_PER_BATCH = 2000
# On d, d^2 and d^3, and along the wall. They settle what the pixels leave open as a parabola.
_DEPTH_RIDGES, _ALONG_RIDGE = (1e-9, 1e-7, 1e-4), 1e-2


@dataclass(frozen=True, eq=False)
class ShearWall:
    """Points along a wall, and the pixels of its lumen.

    Attributes
    ----------
    normals : (point, 3) array
        Unit vectors into the lumen.
    sizes : (point,) array
        The length or area of wall that each point stands for, in any one unit.
    pixels : tuple of (pixel,) arrays
        The index of the lumen's pixels in one frame.
    near_wall : (pixel,) array
        Which of them lie within `NEAR_WALL_PIXELS` of the wall. The rest are the core.
    slopes_per_mm : (point, pixel) sparse array
        Times the pixels' velocities, gives the velocity's slope along each normal.
    """

    normals: FloatArray
    sizes: FloatArray
    pixels: tuple[IntArray, ...]
    near_wall: BoolArray
    slopes_per_mm: sparse.csr_array


class _Fit(NamedTuple):
    """The Gaussian reach of the fit at a wall point, and how firmly velocity is held to zero."""

    inward_pixels: float
    along_pixels: float
    no_slip: float  # in pixels' worth of evidence


# A contour is taken at its word. A mask places the wall only to within half a pixel.
_CONTOUR_FIT = _Fit(inward_pixels=1.0, along_pixels=2.5, no_slip=1e6)
_MASK_FIT = _Fit(inward_pixels=1.5, along_pixels=4.0, no_slip=0.5)


class _Surface(NamedTuple):
    points_mm: FloatArray
    normals: FloatArray
    sizes: FloatArray
    fit: _Fit


def contour_walls(scan: Scan, contours: Contours) -> list[ShearWall | None]:
    """The wall in each frame, where the contours put it. None where it holds no pixel."""
    coverage = contours.coverage(scan)
    spacing_mm = scan.spacing_xy_mm
    pixel_mm = float(max(*scan.spacing_mm, *(scan.resolution_mm or ())))
    size_mm = np.array(scan.image_shape[::-1]) * spacing_mm
    walls = []
    for outline_mm, shares in zip(contours.points * spacing_mm, coverage.shares, strict=True):
        length_mm = np.hypot(*(np.roll(outline_mm, 1, axis=0) - outline_mm).T).sum()
        count = max(_FEWEST_POINTS, round(_POINTS_PER_PIXEL * length_mm / pixel_mm))
        points_mm = polygons.resample(outline_mm, count)
        normals = -polygons.outward_normals(points_mm)
        seen = (np.abs(points_mm + (spacing_mm - size_mm) / 2) <= size_mm / 2).all(axis=1)
        rows, columns = np.nonzero(shares >= 0.5)
        pixels = rows + coverage.rows.start, columns + coverage.columns.start
        sizes = np.ones(np.count_nonzero(seen))
        surface = _Surface(points_mm[seen], normals[seen], sizes, _CONTOUR_FIT)
        walls.append(_wall(surface, pixels, spacing_mm, pixel_mm))
    return walls


def mask_walls(masks: BoolArray, spacing_mm: tuple[float, ...]) -> list[ShearWall | None]:
    """The wall of each of (frame, *space) masks, with `spacing_mm` in the order of those axes.

    The image's own edge is not a wall. None where a mask has no wall.
    """
    walls: list[ShearWall | None] = []
    for frame, mask in enumerate(masks):
        unchanged = frame > 0 and np.array_equal(mask, masks[frame - 1])
        walls.append(walls[-1] if unchanged else _mask_wall(mask, np.array(spacing_mm)))
    return walls


def _mask_wall(mask: BoolArray, spacing_mm: FloatArray) -> ShearWall | None:
    """One point for each face between a pixel inside and one outside, on a smoothed surface."""
    # Twice the blur less the blur of the blur smooths the steps without shrinking the lumen.
    blurred = ndimage.gaussian_filter(mask.astype(np.float32), _MASK_BLUR_PIXELS, mode="nearest")
    level = 2 * blurred - ndimage.gaussian_filter(blurred, _MASK_BLUR_PIXELS, mode="nearest")
    faces, face_axes = [], []
    for axis, step in enumerate(np.eye(mask.ndim)):
        faces.append(np.argwhere(np.diff(mask, axis=axis)) + step / 2)
        face_axes.append(np.tile(step, (len(faces[-1]), 1)))
    centres = np.concatenate(faces)

    def level_at(points: FloatArray) -> FloatArray:
        return np.asarray(ndimage.map_coordinates(level, points.T, order=1, mode="nearest"))

    halves = np.eye(mask.ndim) / 2
    gradient = np.column_stack([level_at(centres + h) - level_at(centres - h) for h in halves])
    steepness = np.linalg.norm(gradient, axis=1, keepdims=True) + 1e-9
    shift = np.clip((0.5 - level_at(centres))[:, None] / steepness, -0.5, 0.5)
    points_mm = (centres + shift * gradient / steepness) * spacing_mm
    normals = gradient / spacing_mm
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-9
    # A face stands for its own area, projected on to the wall.
    sizes = np.abs(normals * np.concatenate(face_axes) / spacing_mm).sum(axis=1)
    surface = _Surface(points_mm[:, ::-1], normals[:, ::-1], sizes, _MASK_FIT)
    return _wall(surface, np.nonzero(mask), spacing_mm[::-1], float(spacing_mm.max()))


def _wall(
    surface: _Surface, pixels: tuple[IntArray, ...], spacing_xy_mm: FloatArray, pixel_mm: float
) -> ShearWall | None:
    points_mm, normals, sizes, fit = surface
    if not (sizes.any() and len(pixels[0])):
        return None
    points = points_mm / pixel_mm
    centres = np.column_stack(pixels[::-1]) * spacing_xy_mm / pixel_mm
    nearest = KDTree(points).query(centres)[1]
    depths = np.abs(((centres - points[nearest]) * normals[nearest]).sum(axis=1))
    near_wall = depths < min(NEAR_WALL_PIXELS, depths.max())

    whole = np.flatnonzero(depths >= min(_PARTIAL_VOLUME_PIXELS, depths.max()))
    oversampling = min(np.prod(pixel_mm / spacing_xy_mm), _MOST_OVERSAMPLING)
    count = min(len(whole), round(_FITTED_PIXELS[len(pixels)] * oversampling))
    chosen = whole[KDTree(centres[whole]).query(points, k=range(1, count + 1))[1]]
    weights = []
    for start in range(0, len(points), _POINTS_PER_BATCH):
        part = slice(start, start + _POINTS_PER_BATCH)
        offsets = centres[chosen[part]] - points[part, None]
        weights.append(_slope_fit(offsets, depths[chosen[part]], normals[part], fit))
    slopes = sparse.csr_array(
        (np.concatenate(weights).ravel(), chosen.ravel(), np.arange(len(points) + 1) * count),
        shape=(len(points), len(centres)),
    )
    normals = np.pad(normals, [(0, 0), (0, 3 - len(pixels))])
    return ShearWall(normals, sizes, pixels, near_wall, slopes / pixel_mm)


def _slope_fit(
    offsets: FloatArray, depths: FloatArray, normals: FloatArray, fit: _Fit
) -> FloatArray:
    """The (point, pixel) weights that give `a` in the fit v = slip + a d + b d^2 + c d^3.

    d is a pixel's depth. Pixels along a stretch of wall lie at many depths, which resolves a
    boundary layer better than the pixels on one normal could. `a` may change along that stretch.
    """
    inward = np.einsum("pkd,pd->pk", offsets, normals)
    along = offsets - inward[..., None] * normals[:, None]
    distances = (depths / fit.inward_pixels) ** 2 + (along**2).sum(-1) / fit.along_pixels**2
    # Pixels behind the wall belong to another lumen.
    weights = np.exp(-distances / 2) * (inward > -1)
    d = depths[..., None]
    terms = np.concatenate([d, d**2, d**3, np.ones_like(d), d * along], axis=-1)
    weighted = terms * weights[..., None]
    ridge = np.diag([*_DEPTH_RIDGES, fit.no_slip] + [_ALONG_RIDGE] * along.shape[-1])
    inverse = np.linalg.inv(weighted.mT @ terms + ridge)
    return np.asarray(weighted @ inverse[:, 0, :, None])[..., 0]
