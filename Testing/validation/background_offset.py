"""How much offset is left at the vessel, in simulated chests and in the real cine."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import pcflow
from pcflow.correction import fit_offset, subtract_offset
from pcflow.simulation import chest_case, random_case, simulate
from pcflow.simulation.population import random_vector
from Testing import shared_data
from Testing.reporting import Section, Target, table

FIRST_SEED = 10_000
KINDS = ("chest", "aorta", "chest", "pulmonary", "vein", "small")
USUAL = "As drawn"


def draw(seed, condition):
    rng = np.random.default_rng(seed)
    kind = KINDS[seed % len(KINDS)] if condition in (USUAL, "No offset") else "chest"
    case = chest_case(seed) if kind == "chest" else random_case(seed, kind)
    case = replace(
        case,
        frame_count=min(case.frame_count, 30),
        offset_cm_s=rng.uniform(1, 5) * rng.choice([-1, 1]),
        offset_slope_cm_s=random_vector(rng, 0, 3),
    )
    if condition == "No offset":
        return replace(case, offset_cm_s=0, offset_slope_cm_s=(0, 0))
    if condition == "A fifth of the body folded over":
        height_mm = 0.8 * 2 * case.body.half_size_mm[1]
        return replace(case, field_of_view_mm=(case.field_of_view_mm[0], height_mm))
    if condition == "Curved by up to 1.5 cm/s at 100 mm":
        return replace(case, offset_bowl_cm_s=rng.uniform(-1.5, 1.5))
    return case


def outcomes(condition, count):
    """For each case: the offset left, the change in net volume, and whether it warned."""
    rows = []
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        simulation = simulate(draw(seed, condition))
        scan, truth = simulation.scan, next(iter(simulation.truth.values()))
        offset = fit_offset(scan)
        before, after = (
            pcflow.measure(each, truth.contours).net_ml
            for each in (scan, subtract_offset(scan, offset))
        )
        left_cm_s = truth.offset_cm_s - offset.at_vessel(scan, truth.contours)
        warned = bool(offset.warnings or offset.check_vessel(scan, truth.contours))
        rows.append((abs(left_cm_s), abs(after - before), warned))
    return np.array(rows).T


def real_variants(scan, contours):
    """The cine flipped, interpolated and with noise added, each with its contours' points."""
    signal = scan.magnitude * np.exp(1j * np.pi * scan.velocity / scan.venc_cm_s)

    def rebuilt(signal, **changes):
        velocity = np.angle(signal) * scan.venc_cm_s / np.pi
        return replace(scan, magnitude=np.abs(signal), velocity=velocity, **changes)

    def moved(scale, shift):
        return {name: pcflow.Contours(c.points * scale + shift) for name, c in contours.items()}

    last_row, last_column = np.subtract(scan.image_shape, 1)
    finer = ndimage.zoom(signal, (1, 2, 2), order=1, mode="nearest", grid_mode=True)
    noise = np.random.default_rng(0).normal(0, 2, (2, *signal.shape))
    yield "As it is", scan, contours
    yield "Left-right flip", rebuilt(signal[:, :, ::-1]), moved((-1, 1), (last_column, 0))
    yield "Up-down flip", rebuilt(signal[:, ::-1]), moved((1, -1), (0, last_row))
    yield "Interpolated 2x", rebuilt(finer, spacing_mm=(0.8, 0.8)), moved(2, 0.5)
    yield "Noise added", rebuilt(signal + noise[0] + 1j * noise[1]), contours


def real_part():
    scan = shared_data.real_cine()
    seeds = {name: pcflow.Point(*xy) for name, xy in shared_data.REAL_CINE_CLICKS.items()}
    contours = {name: v.contours for name, v in pcflow.analyze(scan, seeds).vessels.items()}
    rows, volumes = [], []
    for label, variant, drawn in real_variants(scan, contours):
        vessels = pcflow.analyze(variant, drawn).vessels
        volumes.append([vessel.flow.net_ml for vessel in vessels.values()])
        rows.append((label, vessels["AAo"].offset_cm_s, *volumes[-1]))
    moved_pct = 100 * np.abs(np.divide(volumes, volumes[0]) - 1).max(axis=1)
    offset_cm_s = rows[0][1]
    text = table(
        ["Real cine", "Offset at AAo, cm/s", *(f"{name}, ml" for name in contours)],
        [(label, *(f"{number:.2f}" for number in numbers)) for label, *numbers in rows],
    )
    return text, [
        Target(
            "Real: -2.0 cm/s at AAo, within 0.2", f"{offset_cm_s:.2f}", abs(offset_cm_s + 2) < 0.2
        ),
        Target(
            "Real: flips and interpolation move volumes under 2%",
            f"{moved_pct[1:4].max():.1f}%",
            moved_pct[1:4].max() < 2,
        ),
        Target("Real: noise moves volumes under 5%", f"{moved_pct[4]:.1f}%", moved_pct[4] < 5),
    ]


def run():
    counts = {
        USUAL: 72,
        "A fifth of the body folded over": 30,
        "Curved by up to 1.5 cm/s at 100 mm": 30,
        "No offset": 48,
    }
    results = {condition: outcomes(condition, count) for condition, count in counts.items()}
    rows = [
        (
            condition,
            len(left),
            f"{np.median(left):.2f}",
            f"{left.max():.2f}",
            f"{np.mean(left < 0.3):.0%}",
            int(warned.sum()),
        )
        for condition, (left, _, warned) in results.items()
    ]
    share, moved_ml = np.mean(results[USUAL][0] < 0.3), results["No offset"][1].max()
    real_table, real_targets = real_part()
    return Section(
        "Background offset",
        [
            f"Simulated chests and single vessels (seeds from {FIRST_SEED}) get offsets of 1 to 5 "
            "cm/s of either sign, tilted by up to 3 cm/s per 100 mm. They have lung, ghosts, a "
            "bright chest wall and up to 20 mm of fold-over on each side. The table gives the "
            "offset left at the vessel's true contour.",
            table(
                ["Simulated", "Cases", "Median, cm/s", "Worst", "Under 0.3 cm/s", "Warned"], rows
            ),
            "The real cine is segmented once and its contours are carried over to each variant. "
            "The added noise has an SD of 2 grey levels, where blood has about 50. "
            "Its spacing and timing are assumed, so its millilitres are not the person's own.",
            real_table,
        ],
        [
            Target("Offset left under 0.3 cm/s in 95% of cases", f"{share:.0%}", share >= 0.95),
            Target("No offset: net volume moves under 1 ml", f"{moved_ml:.2f} ml", moved_ml < 1),
            *real_targets,
        ],
    )
