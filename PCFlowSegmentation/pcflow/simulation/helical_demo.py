"""The filters' demonstration: the demo chest with helical flow, three components and more noise."""

from dataclasses import replace

import numpy as np

from pcflow.simulation.acquisition import FAST_BLOOD_GREY_LEVEL, Case, Simulation, simulate
from pcflow.simulation.chests import chest_case
from pcflow.simulation.demo import PLACEMENT, SEED
from pcflow.values import polygons

SNR = 14.0
# Speed round the vessel at its wall, as a share of the speed along it. Positive turns x to y.
TWISTS = {"AAo": 0.7, "MPA": -0.5}


def helical_demo() -> Simulation:
    """Its truth holds the vessels that twist."""
    chest = chest_case(SEED)
    case = Case(
        vessels=chest.vessels,
        body=chest.body,
        field_of_view_mm=chest.field_of_view_mm,
        spacing_mm=(1.6, 1.6),
        frame_count=20,
        rr_ms=860.0,
        snr=np.inf,
        placement=PLACEMENT,
        description="Demo helical flow",
    )
    clean = simulate(case)
    scan = clean.scan
    vectors = np.zeros((*scan.velocity.shape, 3), np.float32)
    vectors[..., 2] = scan.velocity
    for name, twist in TWISTS.items():
        contours = clean.truth[name].contours
        frame, row, column = inside = np.nonzero(contours.coverage(scan).full())
        radii = np.sqrt(np.abs(polygons.signed_area(contours.points)) / np.pi)
        x, y = (np.column_stack([column, row]) - contours.points.mean(axis=1)[frame]).T
        turning = twist * np.abs(scan.velocity[inside]) / radii[frame]
        vectors[frame, row, column, :2] = np.column_stack([-y * turning, x * turning])

    # One reference and three encoded acquisitions, each with noise of its own.
    phases = np.insert(vectors * np.float32(np.pi / case.venc_cm_s), 0, 0, axis=-1)
    noise = np.random.default_rng(case.seed).standard_normal((2, *phases.shape), np.float32)
    images = scan.magnitude[..., None] * np.exp(1j * phases)
    images += (noise[0] + 1j * noise[1]) * (FAST_BLOOD_GREY_LEVEL / SNR)
    measured = np.angle(images[..., 1:] * images[..., :1].conj()) * (case.venc_cm_s / np.pi)
    noisy = replace(
        scan, magnitude=np.abs(images).mean(axis=-1), velocity=measured[..., 2], vectors=measured
    )
    truth = {name: clean.truth[name] for name in TWISTS}
    return Simulation(replace(case, snr=SNR), noisy, truth)
