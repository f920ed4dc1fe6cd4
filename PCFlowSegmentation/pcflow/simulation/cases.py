"""Seeded cases about one vessel, which is always the first of the case."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcflow.simulation.acquisition import Case
from pcflow.simulation.population import (
    random_aorta,
    random_heartbeat,
    random_pulmonary_artery,
    random_vector,
    random_vein,
    top_speed_cm_s,
    with_disease,
)
from pcflow.simulation.tissue import Body
from pcflow.simulation.vessels import VesselModel
from pcflow.simulation.waveforms import Waveform
from pcflow.values.errors import choose

Draw = Callable[[Generator, str, float, Waveform], VesselModel]

# The vessel's name, how it is drawn, and the range of its diastolic radius in mm.
KINDS: dict[str, tuple[str, Draw, tuple[float, float]]] = {
    "aorta": ("AAo", random_aorta, (9.0, 20.0)),
    "pulmonary": ("MPA", random_pulmonary_artery, (9.0, 17.0)),
    "vein": ("SVC", random_vein, (6.5, 12.0)),
    "small": ("Carotid", random_aorta, (1.5, 5.0)),
    "aneurysm": ("AAo", random_aorta, (22.0, 30.0)),
}


def random_protocol(rng: Generator, case: Case, largest_pixel_mm: float = 2.5) -> Case:
    """`case` as some scanner would image it: unaliased, with an offset, ghosts and noise."""
    pixel_mm = rng.uniform(0.6, largest_pixel_mm)
    rr_ms = rng.uniform(600, 1200)
    top_speed = max(top_speed_cm_s(vessel, rr_ms) for vessel in case.vessels)
    # Fine pixels come from zero-filling as often as not, and otherwise cost signal.
    interpolation = 2.0 if pixel_mm < 1.0 and rng.random() < 0.5 else 1.0
    aspect = float(rng.choice([1.0, 1.0, 0.85 if pixel_mm > 1 else 1.15]))
    return replace(
        case,
        spacing_mm=(pixel_mm * aspect, pixel_mm),
        interpolation=interpolation,
        frame_count=int(rng.integers(15, 61)),
        rr_ms=rr_ms,
        venc_cm_s=float(np.ceil(top_speed * rng.uniform(1.15, 1.8) / 10) * 10),
        snr=rng.uniform(20, 50) * min(1.0, pixel_mm * interpolation / 1.4) ** 0.5,
        ghosting=rng.uniform(0, 0.08),
        offset_cm_s=rng.uniform(-3, 3),
        offset_slope_cm_s=random_vector(rng, 0, 2),
    )


def random_case(seed: int, kind: str = "aorta") -> Case:
    """One vessel of a kind in `KINDS`, with neighbours and lung against it, of either sign.

    Pixels are 0.6 to 2.5 mm, but never fewer than 5 across the vessel.
    """
    name, draw, radius_range_mm = choose(KINDS, kind, "kind of vessel")
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    beat = random_heartbeat(rng)
    vessel = draw(rng, name, rng.uniform(*radius_range_mm), beat)
    if kind in ("aorta", "pulmonary", "aneurysm"):
        vessel = with_disease(rng, vessel)
    vessel = replace(vessel, centre_mm=random_vector(rng, 0, 8), direction=int(rng.choice([-1, 1])))

    vessels = [vessel]
    first_angle = rng.uniform(0, 2 * np.pi)
    for index in range(rng.integers(1, 3)):
        draw_neighbour = (random_aorta, random_pulmonary_artery, random_vein)[rng.integers(3)]
        radius_mm = min(vessel.radius_mm * rng.uniform(0.5, 1.2), 15)
        neighbour = draw_neighbour(rng, f"Neighbour {index + 1}", radius_mm, beat)
        # Vessels that touch move together, for the most part.
        neighbour = replace(neighbour.moving_with(vessel, 0.8), direction=int(rng.choice([-1, 1])))
        vessels.append(neighbour.beside(vessels, first_angle + 1.9 * index, rng.uniform(1.5, 3)))

    is_neck = kind == "small"
    body = Body(
        half_size_mm=(45.0, 40.0) if is_neck else (100.0, 88.0),
        mediastinum_mm=None if is_neck else (rng.uniform(40, 60), rng.uniform(45, 70)),
        tissue_signal=rng.uniform(0.15, 0.45),
        texture=rng.uniform(0.2, 0.5),
        lung_wedges=((*vessel.centre_mm, first_angle - 2.1, rng.uniform(0.4, 1.1)),),
        coil_gain=rng.uniform(1.5, 2.5) if is_neck else rng.uniform(2.5, 5),
    )
    field_of_view_mm = (100.0, 90.0) if is_neck else (210.0, rng.uniform(160, 190))
    case = Case(vessels=tuple(vessels), body=body, field_of_view_mm=field_of_view_mm, seed=seed)
    return random_protocol(rng, case, largest_pixel_mm=min(2.5, 2 * vessel.radius_mm / 5))


def tube_case(volume_ml: float, seed: int = 0) -> Case:
    """A pulsatile phantom like Bidhult's: a rigid 26 mm plastic tube in a tank of water."""
    tube = VesselModel(
        name="Tube",
        radius_mm=13.0,
        waveform=Waveform(forward_ml=volume_ml, systole=0.45, regurgitation=0.0),
        distension=0.0,
        bluntness=4.0,
        patchiness=0.03,
        wall_mm=2.0,
        wall_signal=0.0,
    )
    tank = Body(
        half_size_mm=(80.0, 65.0), mediastinum_mm=None, tissue_signal=0.45, texture=0, coil_gain=1.3
    )
    return Case(vessels=(tube,), body=tank, field_of_view_mm=(180, 150), rr_ms=1000, seed=seed)
