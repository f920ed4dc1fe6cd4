"""Random vessels, drawn from ranges that span children to adults and health to disease."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from pcflow.simulation.vessels import Jet, Lobes, Pair, VesselModel, sections
from pcflow.simulation.waveforms import Waveform


def random_vector(rng: Generator, shortest: float, longest: float) -> Pair:
    length, angle = rng.uniform(shortest, longest), rng.uniform(0, 2 * np.pi)
    return float(length * np.cos(angle)), float(length * np.sin(angle))


def random_lobes(rng: Generator, *largest: float) -> Lobes:
    """Lobes of order 2, 3, ... with amplitudes up to `largest`."""
    return tuple(
        (order, rng.uniform(0, limit), rng.uniform(0, 2 * np.pi))
        for order, limit in enumerate(largest, start=2)
    )


def random_heartbeat(rng: Generator) -> Waveform:
    """The timing that one person's vessels share."""
    return Waveform(onset=rng.uniform(0.0, 0.07), systole=rng.uniform(0.33, 0.46))


def random_aorta(rng: Generator, name: str, radius_mm: float, beat: Waveform) -> VesselModel:
    # Stroke volume grows with the vessel up to an adult's, but not with an aneurysm.
    forward_ml = min(radius_mm, 15.0) ** 2 * rng.uniform(0.25, 0.5)
    mobility = min(1.0, radius_mm / 12)
    return VesselModel(
        name=name,
        radius_mm=radius_mm,
        waveform=replace(beat, forward_ml=forward_ml, regurgitation=rng.uniform(0, 0.04)),
        lobes=random_lobes(rng, 0.07, 0.025),
        systolic_lobes=random_lobes(rng, 0.02),
        distension=rng.uniform(0.03, 0.15),
        motion_mm=random_vector(rng, mobility, 8 * mobility),
        sway_mm=random_vector(rng, 0, 2 * mobility),
        bluntness=rng.uniform(3, 10),
        skew=random_vector(rng, 0, 0.6),
        slow_signal=rng.uniform(0.3, 0.6),
        patchiness=rng.uniform(0.05, 0.2),
        dim_layer_mm=rng.uniform(0.2, 1.6) * mobility,
        wall_mm=rng.uniform(1.0, 2.0) * min(1.0, 0.3 + radius_mm / 12),
        wall_signal=rng.uniform(0.08, 0.28),
    )


def random_pulmonary_artery(
    rng: Generator, name: str, radius_mm: float, beat: Waveform
) -> VesselModel:
    return replace(
        random_aorta(rng, name, radius_mm, beat),
        lobes=random_lobes(rng, 0.17, 0.06, 0.03),
        systolic_lobes=random_lobes(rng, 0.08, 0.03),
        distension=rng.uniform(0.08, 0.25),
        slow_signal=rng.uniform(0.25, 0.5),
        wall_mm=rng.uniform(0.7, 1.4),
    )


def random_vein(rng: Generator, name: str, radius_mm: float, beat: Waveform) -> VesselModel:
    forward_ml = radius_mm**2 * rng.uniform(0.22, 0.45)
    return replace(
        random_aorta(rng, name, radius_mm, beat),
        waveform=replace(beat, forward_ml=forward_ml, venous_pulsatility=rng.uniform(0.15, 1)),
        lobes=random_lobes(rng, 0.25, 0.08, 0.03),
        systolic_lobes=random_lobes(rng, 0.06, 0.02),
        distension=rng.uniform(-0.1, 0.08),
        motion_mm=random_vector(rng, 0.5, 4),
        bluntness=rng.uniform(2, 6),
        signal=rng.uniform(0.65, 1),
        wall_mm=rng.uniform(0.5, 1),
    )


def with_disease(rng: Generator, artery: VesselModel) -> VesselModel:
    """One artery in four leaks, by up to 60%, and one in five has a stenotic jet."""
    regurgitation = rng.uniform(0.1, 0.6)
    radius = rng.uniform(0.4, 0.6)
    jet = Jet(
        radius=radius,
        offset=random_vector(rng, 0.1, 0.9 - radius),
        signal_loss=rng.uniform(0.2, 0.6),
    )
    if rng.random() < 0.25:
        artery = replace(artery, waveform=replace(artery.waveform, regurgitation=regurgitation))
    return replace(artery, jet=jet) if rng.random() < 0.2 else artery


def top_speed_cm_s(vessel: VesselModel, rr_ms: float) -> float:
    """The vessel's highest speed over the beat, for choosing a VENC."""
    grid_mm = np.linspace(-2.5, 2.5, 81) * vessel.radius_mm
    still = replace(vessel, centre_mm=(0, 0), motion_mm=(0, 0), sway_mm=(0, 0))
    cuts = sections(still, np.arange(25) / 25, rr_ms, grid_mm, grid_mm, seed=0)
    return max(float(np.abs(cut.velocity_cm_s).max()) for cut in cuts)
