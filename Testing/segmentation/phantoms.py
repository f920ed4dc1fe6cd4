"""Scans of lumens of any shape, drawn without the package's simulator, whose vessels are round."""

import numpy as np
from scipy import ndimage
from skimage.draw import polygon2mask

import pcflow
from pcflow.values import polygons

FIELD_MM = 96.0
VENC_CM_S = 100.0
SUBPIXELS = 4


def disc(radius_mm=13.0):
    return polygons.from_polar((0, 0), np.full(128, radius_mm))


def cross(reach_mm=28.0, half_width_mm=7.0, offset_mm=0.0):
    """A cavopulmonary connection. `offset_mm` staggers the two caval arms, as surgeons do."""
    r, w, o = reach_mm, half_width_mm, offset_mm
    half = np.array([(r, -w), (r, w), (o + w, w), (o + w, r), (o - w, r), (o - w, w)])
    return np.vstack([half, -half])


def horseshoe(outer_mm=26.0, inner_mm=12.0):
    """An arch cut along its length. No point sees all of its wall: it is not star-shaped."""
    angles = np.linspace(0.55, 2 * np.pi - 0.55, 64)
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.vstack([outer_mm * arc, inner_mm * arc[::-1]])


def phantom(wall_mm, seed=0, spacing_mm=(1.2, 1.2), frames=16, snr=25.0, sign=1, angle=0.0):
    """A scan and its true contours. The lumen moves 3 mm, swells 5% and dims to 55% in diastole.

    It lies in still, textured tissue at 25% of the signal of fast blood.
    """
    rng = np.random.default_rng(seed)
    pixel_mm = np.array(spacing_mm[::-1])
    shape = tuple(round(FIELD_MM / size) for size in spacing_mm)
    fine_shape = tuple(SUBPIXELS * size for size in shape)
    pulse = np.exp(-(((np.arange(frames) / frames - 0.22) / 0.15) ** 2))
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    texture = ndimage.gaussian_filter(rng.standard_normal(fine_shape), 3 * SUBPIXELS)
    tissue = 0.25 * np.exp(0.2 * texture / texture.std())

    walls, images = [], []
    for strength in pulse:
        moved_mm = wall_mm @ turn * (1 + 0.05 * strength) + np.array([2.4, 1.8]) * strength
        walls.append((moved_mm + FIELD_MM / 2) / pixel_mm)
        lumen = polygon2mask(fine_shape, (walls[-1][:, ::-1] + 0.5) * SUBPIXELS - 0.5)
        depth_mm = ndimage.distance_transform_edt(lumen, np.array(spacing_mm) / SUBPIXELS)
        velocity = sign * (10 + 60 * strength) * (1 - np.exp(-depth_mm / 1.5))
        signal = np.where(lumen, 0.55 + 0.45 * strength, tissue)
        fine = signal * np.exp(1j * np.pi * velocity / VENC_CM_S)
        images.append(fine.reshape(shape[0], SUBPIXELS, shape[1], SUBPIXELS).mean(axis=(1, 3)))
    noise = rng.standard_normal((2, frames, *shape)) / snr
    images = np.array(images) + noise[0] + 1j * noise[1]
    scan = pcflow.Scan(
        magnitude=np.abs(images),
        velocity=np.angle(images) * VENC_CM_S / np.pi,
        spacing_mm=spacing_mm,
        times_ms=np.arange(frames) * 800 / frames,
        rr_ms=800,
        venc_cm_s=VENC_CM_S,
    )
    return scan, pcflow.Contours(np.array(walls))


def box_round(contours, frame, slack=0.1):
    """The box round one frame's contour, wider by the share `slack`."""
    wall = contours.points[frame]
    margin = slack * np.ptp(wall, axis=0) / 2
    return pcflow.Box(*(wall.min(axis=0) - margin), *(wall.max(axis=0) + margin), frame=frame)
