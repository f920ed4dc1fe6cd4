"""Analytic scans of one round tube, whose flow is known from a formula."""

from dataclasses import replace

import numpy as np

from pcflow import Contours, Scan
from pcflow.values.polygons import from_polar


def pulse(phases):
    """A half sine over the first 35% of the beat; its mean is 0.35 x 2 / pi."""
    return np.where(phases % 1 < 0.35, np.sin(np.pi * (phases % 1) / 0.35), 0.0)


def tube_scan(
    centre_cm_s,
    *,
    radius_mm=12.0,
    bluntness=2.0,
    spacing_mm=(1.5, 1.5),
    width_mm=72.0,
    background=0.4,
    noise=0.0,
    **settings,
):
    """Velocity v (1 - (r/R)^n) for each frame's v, sampled at pixel centres, and its contours.

    The flow is v pi R^2 n / (n + 2). Blood has magnitude 1, and `noise` is added to the complex
    signal. Velocity is wrapped at the VENC. `settings` go to Scan.
    """
    centre_cm_s = np.asarray(centre_cm_s, float)
    frame_count = len(centre_cm_s)
    settings = {"rr_ms": 1000.0, "venc_cm_s": 150.0, **settings}
    settings.setdefault("times_ms", np.arange(frame_count) * settings["rr_ms"] / frame_count)
    y_mm, x_mm = (np.arange(0, width_mm, step) - width_mm / 2 for step in spacing_mm)
    radius = np.hypot(x_mm, y_mm[:, None]) / radius_mm
    velocity = centre_cm_s[:, None, None] * (1 - np.minimum(radius, 1) ** bluntness)
    radians_per_cm_s = np.pi / settings["venc_cm_s"]
    signal = np.where(radius < 1, 1, background) * np.exp(1j * radians_per_cm_s * velocity)
    real, imaginary = np.random.default_rng(0).normal(0, noise, (2, *signal.shape))
    signal = signal + real + 1j * imaginary
    scan = Scan(
        magnitude=np.abs(signal),
        velocity=np.angle(signal) / radians_per_cm_s,
        spacing_mm=spacing_mm,
        **settings,
    )
    walls_mm = from_polar((width_mm / 2, width_mm / 2), np.full((frame_count, 128), radius_mm))
    return scan, Contours(walls_mm / scan.spacing_xy_mm)


def pulsatile_tube(peak_cm_s=100.0, frame_count=20, **settings):
    return tube_scan(peak_cm_s * pulse(np.arange(frame_count) / frame_count + 0.025), **settings)


def grown(contours, pixels):
    """The contours moved outwards from their centres."""
    centres = contours.points.mean(axis=1, keepdims=True)
    spokes = contours.points - centres
    return Contours(contours.points + pixels * spokes / np.linalg.norm(spokes, axis=2)[..., None])


def wrapped_at(scan, venc_cm_s):
    """The same velocities, wrapped at a lower VENC."""
    velocity = (scan.velocity + venc_cm_s) % (2 * venc_cm_s) - venc_cm_s
    return replace(scan, velocity=velocity, venc_cm_s=venc_cm_s)
