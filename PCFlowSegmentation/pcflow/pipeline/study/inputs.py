"""What the user knows about a study and the images do not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from pcflow.values import PCFlowError
from pcflow.values.arrays import finite_number

# Wide enough for a premature baby, narrow enough to catch metres and grams.
HEIGHT_RANGE_CM = (20.0, 280.0)
WEIGHT_RANGE_KG = (0.3, 500.0)
PULSE_PRESSURE_RANGE_MMHG = (1.0, 250.0)
PATH_LENGTH_RANGE_MM = (20.0, 2000.0)


@dataclass(frozen=True, kw_only=True)
class StudyInputs:
    """Optional inputs. Each quantity appears when its vessels and inputs are there.

    Attributes
    ----------
    height_cm, weight_kg
        In place of the headers' values.
    pulmonary, systemic
        The vessels that add up to Qp and to Qs; MPA and AAo if empty.
    pulse_pressure_mmhg
        For distensibility. One number is a cuff pressure, and so is not applied to the pulmonary
        arteries, the venae cavae or unidentified vessels; a mapping gives each vessel its own.
    path_length_mm, path_ends
        For pulse wave velocity: the distance along the vessel, from the first end to the second.
    use_series
        For a vessel that was measured in several scans, the series that enters the quantities.
    """

    height_cm: float | None = None
    weight_kg: float | None = None
    pulmonary: Sequence[str] = ()
    systemic: Sequence[str] = ()
    pulse_pressure_mmhg: float | Mapping[str, float] | None = None
    path_length_mm: float | None = None
    path_ends: tuple[str, str] = ("AAo", "DAo")
    use_series: Mapping[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)
        store("height_cm", _within(self.height_cm, HEIGHT_RANGE_CM, "height", "cm"))
        store("weight_kg", _within(self.weight_kg, WEIGHT_RANGE_KG, "weight", "kg"))
        length_mm = _within(self.path_length_mm, PATH_LENGTH_RANGE_MM, "path length", "mm")
        store("path_length_mm", length_mm)
        for side in ("pulmonary", "systemic"):
            names = getattr(self, side)
            store(side, (names,) if isinstance(names, str) else tuple(names))

        pressure = partial(
            _within, limits=PULSE_PRESSURE_RANGE_MMHG, what="pulse pressure", unit="mmHg"
        )
        given = self.pulse_pressure_mmhg
        if isinstance(given, Mapping):
            store("pulse_pressure_mmhg", {name: pressure(value) for name, value in given.items()})
        else:
            store("pulse_pressure_mmhg", pressure(given))
        if len(self.path_ends) != 2:
            raise PCFlowError("The path has two ends: name two vessels, such as AAo and DAo.")


def _within(value: float | None, limits: tuple[float, float], what: str, unit: str) -> float | None:
    if value is None:
        return None
    number = finite_number(value, f"The {what}")
    if not limits[0] <= number <= limits[1]:
        raise PCFlowError(
            f"A {what} of {number:g} {unit} is not plausible. Give it in {unit}, "
            f"from {limits[0]:g} to {limits[1]:g}."
        )
    return number
