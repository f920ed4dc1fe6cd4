"""Net volume after unwrapping, against the unaliased scan's."""

from dataclasses import replace

import numpy as np

import pcflow
from pcflow.correction import unwrap
from pcflow.simulation import random_case, simulate
from Testing import shared_data
from Testing.reporting import Section, Target, table
from Testing.tubes import grown, wrapped_at

SEEDS = range(10_000, 10_020)
KINDS = ("aorta", "pulmonary", "vein", "small")
DEPTH = 1.6


def error_pct(aliased, unaliased, contours):
    flow, expected = (
        pcflow.measure(s, contours) for s in (unwrap(aliased, contours).scan, unaliased)
    )
    return 100 * abs(
        flow.forward_sign * flow.net_ml / (expected.forward_sign * expected.net_ml) - 1
    )


def outcome(seed, kind):
    """The errors when wrapped again and when scanned again, and the pixels changed needlessly."""
    case = replace(random_case(seed, kind), offset_cm_s=0, offset_slope_cm_s=(0, 0))
    simulation = simulate(case)
    scan, truth = simulation.scan, simulation.truth[case.vessels[0].name]
    venc_cm_s = truth.peak_velocity_cm_s / DEPTH
    rescanned = simulate(replace(case, venc_cm_s=venc_cm_s)).scan
    return (
        error_pct(wrapped_at(scan, venc_cm_s), scan, truth.contours),
        error_pct(rescanned, scan, truth.contours),
        sum(unwrap(scan, grown(truth.contours, pixels)).changed_pixels for pixels in (0, 1)),
    )


def real_errors():
    scan = shared_data.real_cine()
    errors, changed = {}, 0
    for name, xy in shared_data.REAL_CINE_CLICKS.items():
        contours = pcflow.segment(scan, pcflow.Point(*xy))
        peak_cm_s = pcflow.measure(scan, contours).peak_velocity_cm_s
        changed += unwrap(scan, contours).changed_pixels
        errors[name] = [
            error_pct(wrapped_at(scan, peak_cm_s / depth), scan, contours)
            for depth in (1.2, 1.4, DEPTH)
        ]
    return errors, changed


def summary(errors_pct):
    return f"{np.median(errors_pct):.1f}%, {errors_pct.max():.1f}%, {np.sum(errors_pct < 2)}"


def within_two_pct(label, errors_pct):
    reached = f"{np.sum(errors_pct < 2)} of {errors_pct.size}; worst {errors_pct.max():.1f}%"
    return Target(f"{label}: net volume within 2%", reached, errors_pct.max() < 2)


def run():
    results = np.array([[outcome(seed, kind) for seed in SEEDS] for kind in KINDS])
    rewrapped, rescanned, changed = np.moveaxis(results, -1, 0)
    real, real_changed = real_errors()
    changed = int(changed.sum()) + real_changed
    return Section(
        "Aliasing",
        [
            f"{len(SEEDS)} simulated cases of each kind (seeds from {SEEDS[0]}) are aliased so "
            f"that the true peak is {DEPTH} times the VENC, unwrapped inside the true contour, and "
            "compared with the unaliased scan. *Wrapped again* folds that scan's own velocities. "
            "*Scanned again* simulates the lower VENC, which also changes the velocity noise and "
            "the phase of pixels that hold both blood and wall; no unwrapping can undo those, and "
            "they matter most in vessels a few pixels across.",
            table(
                ["Simulated", "Wrapped again: median, worst, cases within 2%", "Scanned again"],
                zip(KINDS, map(summary, rewrapped), map(summary, rescanned), strict=True),
            ),
            "The real cine is segmented as it is, then wrapped again at a lower VENC.",
            table(
                ["Real: error in net volume", "Peak 1.2 x VENC", "1.4 x", f"{DEPTH} x"],
                [(name, *(f"{error:.1f}%" for error in row)) for name, row in real.items()],
            ),
        ],
        [
            within_two_pct("Simulated, wrapped again", rewrapped),
            within_two_pct("Simulated, scanned again", rescanned),
            within_two_pct("Real, wrapped again", np.array(list(real.values()))),
            Target("Unaliased scans unchanged", f"{changed} pixels changed", changed == 0),
        ],
    )
