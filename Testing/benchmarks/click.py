"""One click with the default method, and no click."""

from dataclasses import replace
from functools import partial

import numpy as np

import pcflow
from pcflow.segmentation import find_vessels
from pcflow.simulation import chest_case, simulate
from pcflow.values import polygons
from Testing.benchmarks._baseline import DESCRIPTION, baseline_snake
from Testing.benchmarks._busy import busy_seconds
from Testing.benchmarks._timing import best_seconds, peak_bytes
from Testing.reporting import Section, Target, table
from Testing.shared_data import REAL_CINE_CLICKS, real_cine


def against_baseline(scan, click):
    outline = pcflow.Outline(pcflow.segment(scan, click).points[6], frame=6)
    return best_seconds(lambda: pcflow.segment(scan, click), lambda: baseline_snake(scan, outline))


def finding_against_baseline(scan):
    """The number of vessels found, the seconds to find them, and the baseline's on them all."""
    outlines = [pcflow.Outline(contours.points[6], frame=6) for contours in find_vessels(scan)]
    snakes = [partial(baseline_snake, scan, outline) for outline in outlines]
    ours, *theirs = best_seconds(partial(find_vessels, scan), *snakes)
    return len(outlines), ours, sum(theirs)


def timing_row(name, seconds, other_seconds, ratio):
    return name, f"{1000 * seconds:.0f}", f"{1000 * other_seconds:.0f}", ratio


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
        rows.append(timing_row(f"Click in the {name}", ours, theirs, f"{theirs / ours:.1f}x"))
    count, ours, theirs = finding_against_baseline(scan)
    finding_ratio = theirs / ours
    rows.append(timing_row(f"Finding its {count} vessels", ours, theirs, f"{finding_ratio:.1f}x"))

    busy = busy_seconds()
    slowdowns = {name: default / single for name, (default, single) in busy.items()}
    busy_rows = [timing_row(name, *busy[name], f"{slowdowns[name]:.2f}x") for name in busy]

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
            "`segment` from a click, and `find_vessels`, on the real cine and an idle machine. "
            f"{DESCRIPTION} It is given an outline. It cannot find vessels, so it is "
            "given the outline of each vessel that finding reports.",
            table(["Job", "PCFlow, ms", "Baseline, ms", "Ratio"], rows),
            "The same while another process keeps one core busy, against a process that is held to "
            "one thread. These are medians, since a best time would hide waits for a core.",
            table(["One core busy", "Default settings, ms", "One thread, ms", "Ratio"], busy_rows),
            "On a simulated chest: `segment` from a click, and all of `analyze(scan)` with none.",
            table(["Scan", "Click, ms", "Click, MB", "No click, ms", "No click, MB"], sizes),
        ],
        [
            Target("A click at least 5x the baseline", f"{min(ratios):.1f}x", min(ratios) >= 5),
            Target(
                "Finding at least 5x the baseline on the vessels that it reports",
                f"{finding_ratio:.1f}x",
                finding_ratio >= 5,
            ),
            *(
                Target(
                    f"{name}, with one core busy, in under 1.4x its single-threaded time",
                    f"{slowdown:.2f}x",
                    slowdown < 1.4,
                )
                for name, slowdown in slowdowns.items()
            ),
            Target("A click's time and memory at most 10x at 10x", f"{growth:.1f}x", growth <= 10),
        ],
    )
