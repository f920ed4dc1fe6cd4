"""The demonstration scan: a healthy chest, cut through the great vessels."""

from dataclasses import replace

from pcflow.simulation.acquisition import Simulation, simulate
from pcflow.simulation.chests import chest_case
from pcflow.values import Placement, Point

VESSELS = ("AAo", "MPA", "DAo", "SVC")
SEED = 10
# As real slices lie: tilted to be square to the aorta, and away from the scanner's centre.
PLACEMENT = Placement((-158.0, -131.0, 152.0), (0.96, 0.0, -0.28), (-0.0784, 0.96, -0.2688))


def demo() -> Simulation:
    """An ordinary protocol with a background offset. Its truth holds the great vessels only."""
    case = replace(
        chest_case(SEED),
        spacing_mm=(1.4, 1.4),
        interpolation=1.0,
        frame_count=30,
        rr_ms=860.0,
        venc_cm_s=150.0,
        snr=50.0,
        ghosting=0.02,
        offset_cm_s=-1.5,
        offset_slope_cm_s=(0.8, -0.6),
        placement=PLACEMENT,
        description="Demo flow",
    )
    simulation = simulate(case)
    identity = replace(
        simulation.scan.identity, study_date="20240101", height_cm=176.0, weight_kg=72.0
    )
    scan = replace(simulation.scan, identity=identity)
    return Simulation(case, scan, {name: simulation.truth[name] for name in VESSELS})


def clicks(simulation: Simulation) -> dict[str, Point]:
    """A click near the middle of each vessel, on a whole pixel."""
    return {
        name: Point(*truth.contours.points.mean(axis=(0, 1)).round().tolist())
        for name, truth in simulation.truth.items()
    }
