"""Wall shear rate against Poiseuille's and Womersley's solutions."""

from dataclasses import replace

import numpy as np

from pcflow.measurement.shear import wall_shear
from pcflow.measurement.shear_walls import contour_walls, mask_walls
from pcflow.pipeline import Analysis, Settings
from pcflow.pipeline.filtering import FilterSettings, filter_vessel
from Testing.reporting import Section, Target, table
from Testing.validation._flow_fields import Slice, tube, with_wall_noise

FLOWS = {"Poiseuille": None, **{f"Womersley {alpha}": alpha for alpha in (4, 8, 12, 16)}}


def errors_pct(shear, truth_per_s):
    """Of the mean over wall and time, and of the peak."""
    truth = np.abs(truth_per_s)
    measured = np.array([shear.mean_rate_per_s, shear.peak_rate_per_s])
    return 100 * (measured / [truth.mean(), truth.max()] - 1)


def clean_errors_pct(alpha, pixels_across=16, from_mask=False, **options):
    case = tube(pixels_across, alpha, **options)
    if from_mask:
        masks = np.broadcast_to(case.mask, case.scan.velocity.shape)
        walls = mask_walls(masks, case.scan.spacing_mm)
    else:
        walls = contour_walls(case.scan, case.contours)
    return errors_pct(wall_shear(case.scan.velocity[..., None], walls), case.wall_shear_per_s)


def noisy_errors_pct(alpha, level):
    """Unfiltered, then after FAVMF and the adaptive filter."""
    case, rng = tube(16, alpha), np.random.default_rng(10_000)
    frames = [Slice(frame[..., None], case.mask) for frame in case.scan.velocity]
    noisy = np.array([with_wall_noise(frame, level, rng, scale_signal=False) for frame in frames])
    analysis = Analysis(
        replace(case.scan, velocity=noisy[..., 0]), Settings(correct_offset=False, unwrap=False)
    )
    favmf, adaptive = (
        filter_vessel(analysis, case.contours, FilterSettings(method=method))
        for method in ("favmf", "adaptive")
    )
    states = favmf.before, favmf.after, adaptive.after
    return [errors_pct(state.wall, case.wall_shear_per_s) for state in states]


def cell(errors):
    return " / ".join(f"{round(error):+d}" for error in errors)


def run():
    conditions = {
        "16 pixels across": {},
        "8 pixels across": {"pixels_across": 8},
        "32 pixels across": {"pixels_across": 32},
        "16, each pixel the mean over its area": {"subsamples": 6},
        "16, contour 0.25 pixel too wide": {"wall_error_pixels": 0.25},
        "16, contour 0.25 pixel too narrow": {"wall_error_pixels": -0.25},
        "16, wall from a binary mask": {"from_mask": True},
    }
    clean = {
        label: [clean_errors_pct(alpha, **options) for alpha in FLOWS.values()]
        for label, options in conditions.items()
    }
    noisy = [
        [name, level, *map(cell, noisy_errors_pct(FLOWS[name], level))]
        for name in ("Poiseuille", "Womersley 8")
        for level in (0.05, 0.1, 0.3)
    ]
    parts = [
        "Analytic flow in a round tube: steady, or purely oscillating at the Womersley number "
        "given. An adult's aorta has about 12 to 20, and a carotid 4. Each cell is the error in "
        "percent of the mean wall shear rate / of the peak. Unless the row says otherwise there is "
        "no noise, the wall is exact, and a pixel holds the velocity at its centre.",
        table(["", *FLOWS], [[label, *map(cell, row)] for label, row in clean.items()]),
        "At 16 pixels across, with the noise of the filter experiment added at the wall:",
        table(["Flow", "Level", "No filter", "FAVMF", "Adaptive"], noisy),
    ]
    targets = [
        Target(f"{name} within 10% at 16 pixels across", f"{cell(e)}%", np.abs(e).max() < 10)
        for name, e in zip(FLOWS, clean["16 pixels across"], strict=True)
    ]
    return Section("Wall shear", parts, targets)
