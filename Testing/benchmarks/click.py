"""One click with the default method, and no click."""

from dataclasses import replace

import numpy as np

import pcflow
from pcflow.simulation import chest_case, simulate
from pcflow.values import polygons
from Testing.benchmarks._baseline import DESCRIPTION, baseline_snake
from Testing.benchmarks._timing import best_seconds, peak_bytes
from Testing.reporting import Section, Target, table
from Testing.shared_data import REAL_CINE_CLICKS, real_cine


def against_baseline(scan, click):
    outline = pcflow.Outline(pcflow.segment(scan, click).points[6], frame=6)
    return best_seconds(lambda: pcflow.segment(scan, click), lambda: baseline_snake(scan, outline))


def cost(case):
    """Seconds and bytes for a click, and then for no click."""
    simulation = simulate(case)
    click = pcflow.Point(*polygons.centroid(simulation.truth["AAo"].contours.points[0]))
    jobs = lambda: pcflow.segment(simulation.scan, click), lambda: pcflow.analyze(simulation.scan)
    return np.array([(*best_seconds(job, repeats=3), peak_bytes(job)) for job in jobs]).ravel()


def run():
    scan, rows, ratios = real_cine(), [], []
    for name, point in REAL_CINE_CLICKS.items():
        ours, theirs = against_baseline(scan, pcflow.Point(*point))
        ratios.append(theirs / ours)
        rows.append((name, f"{1000 * ours:.0f}", f"{1000 * theirs:.0f}", f"{theirs / ours:.1f}x"))

    case = replace(chest_case(10_000), spacing_mm=(1.9, 1.9), interpolation=1, frame_count=25)
    costs = {
        "25 frames, 1.9 mm pixels": cost(case),
        "10x the frames": cost(replace(case, frame_count=250)),
        "10x the pixels": cost(replace(case, spacing_mm=(0.6, 0.6))),
    }
    small, *large = costs.values()
    growth = float(np.max(np.array(large)[:, :2] / small[:2]))
    sizes = [(name, *(f"{x:.0f}" for x in c * (1e3, 1e-6, 1e3, 1e-6))) for name, c in costs.items()]
    return Section(
        "A click, and no click",
        [
            f"`segment` from a click on the real cine. {DESCRIPTION} It is given an outline.",
            table(["Vessel", "Click, ms", "Baseline, ms", "Ratio"], rows),
            "On a simulated chest: `segment` from a click, and all of `analyze(scan)` with none.",
            table(["Scan", "Click, ms", "Click, MB", "No click, ms", "No click, MB"], sizes),
        ],
        [
            Target("At least 4x the baseline", f"{min(ratios):.1f}x", min(ratios) >= 4),
            Target("A click's time and memory at most 10x at 10x", f"{growth:.1f}x", growth <= 10),
        ],
    )
