"""The quantities of a study, as docs/measurements.md defines them.

Each function yields what it can, by key: a `Quantity`, or a warning on why it is withheld.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from pcflow.measurement import Flow
from pcflow.measurement.pulse_wave import fit_upstroke, transit_time_ms
from pcflow.pipeline.study.inputs import StudyInputs
from pcflow.pipeline.study.results import Quantity
from pcflow.pipeline.study.roster import Roster, Undecided
from pcflow.values import PCFlowError, QualityWarning, WarningCode

Finding = tuple[str, Quantity] | QualityWarning

HEART_RATE_TOLERANCE = 0.15
# The stiffest aortas reach about 20 m/s; far above that, the delay is only noise.
MAX_PULSE_WAVE_VELOCITY_M_S = 40.0


class _Sum:
    """Vessels whose flows add up, each at its own scan's heart rate."""

    def __init__(self, roster: Roster, names: Sequence[str]) -> None:
        self.names = [roster.resolve(name) for name in names]
        if len(set(self.names)) < len(self.names):
            raise PCFlowError(f"{' + '.join(names)} counts a vessel twice. Name each one once.")
        self.flows = [roster.entries[name].vessel.flow for name in self.names]
        self.output_l_min = sum(flow.output_l_min for flow in self.flows)
        self.net_ml = sum(flow.net_ml for flow in self.flows)

    def __str__(self) -> str:
        return self.names[0] if len(self.names) == 1 else f"({' + '.join(self.names)})"


def derive(
    roster: Roster, inputs: StudyInputs, surface_m2: float | None
) -> tuple[dict[str, Quantity], list[QualityWarning]]:
    """Every quantity whose vessels and inputs are there, and warnings about the rest."""
    findings: list[Finding] = []
    for part in (
        _shunt(roster, inputs),
        _output(roster, inputs, surface_m2),
        _lung_split(roster),
        _collateral_flow(roster),
        _pulse_wave_velocity(roster, inputs),
    ):
        with suppress(Undecided):  # the roster has warned already
            findings += part
    quantities = dict(finding for finding in findings if isinstance(finding, tuple))
    return quantities, [finding for finding in findings if isinstance(finding, QualityWarning)]


def _side(roster: Roster, chosen: Sequence[str], default: str) -> _Sum | None:
    return _Sum(roster, chosen or [default]) if chosen or roster.has(default) else None


def _shunt(roster: Roster, inputs: StudyInputs) -> Iterator[Finding]:
    qp, qs = _side(roster, inputs.pulmonary, "MPA"), _side(roster, inputs.systemic, "AAo")
    if qp is None or qs is None:
        if inputs.pulmonary or inputs.systemic:
            missing, option = ("MPA", "--qp") if qp is None else ("AAo", "--qs")
            yield _withheld("Qp/Qs", f"there is no {missing}; name its stand-in ({option})")
        return
    if shared := set(qp.names) & set(qs.names):
        raise PCFlowError(
            f"{', '.join(sorted(shared))} is on both sides of Qp/Qs. Name the vessels of both "
            "the pulmonary side (--qp) and the systemic side (--qs)."
        )
    if min(qp.output_l_min, qs.output_l_min, qp.net_ml, qs.net_ml) <= 0:
        yield _withheld("Qp/Qs", f"the flow in {qp} or {qs} is not forward; check its direction")
        return
    ratio = qp.output_l_min / qs.output_l_min
    yield "qp_qs", Quantity("Qp/Qs", ratio, "", f"{qp} / {qs}, each at its own heart rate")
    volumes = Quantity("Qp/Qs of stroke volumes", qp.net_ml / qs.net_ml, "", f"{qp} / {qs}")
    yield "qp_qs_stroke_volumes", volumes
    yield from _check_heart_rates("Qp/Qs", qp.flows + qs.flows)


def _output(roster: Roster, inputs: StudyInputs, surface_m2: float | None) -> Iterator[Finding]:
    if (qs := _side(roster, inputs.systemic, "AAo")) is None:
        return
    if qs.output_l_min <= 0:
        yield _withheld("Cardiac output", f"the flow in {qs} is not forward; check its direction")
        return
    formula = f"{qs}: net volume × heart rate"  # noqa: RUF001
    yield "cardiac_output_l_min", Quantity("Cardiac output", qs.output_l_min, "l/min", formula)
    if surface_m2 is not None:
        index = qs.output_l_min / surface_m2
        formula = "cardiac output / body surface area"
        yield "cardiac_index_l_min_m2", Quantity("Cardiac index", index, "l/min/m²", formula)


def _lung_split(roster: Roster) -> Iterator[Finding]:
    if not roster.has("RPA", "LPA"):
        return
    right, both = _Sum(roster, ["RPA"]), _Sum(roster, ["RPA", "LPA"])
    if both.output_l_min <= 0:
        yield _withheld("The lung split", f"the flow in {both} is not forward; check its direction")
        return
    share_pct = 100 * right.output_l_min / both.output_l_min
    split = Quantity("Flow to the right lung", share_pct, "%", f"{right} / {both}", decimals=0)
    yield "lung_split_right_pct", split
    yield from _check_heart_rates("the lung split", both.flows)


def _collateral_flow(roster: Roster) -> Iterator[Finding]:
    if not roster.has("AAo", "SVC", "IVC"):
        return
    aorta, veins = _Sum(roster, ["AAo"]), _Sum(roster, ["SVC", "IVC"])
    flows = aorta.flows + veins.flows
    if min(flow.net_ml for flow in flows) <= 0:
        reason = f"the flow in {aorta} or {veins} is not forward; check its direction"
        yield _withheld("Collateral flow", reason)
        return
    lost_l_min = aorta.output_l_min - veins.output_l_min
    collateral = Quantity("Collateral flow", lost_l_min, "l/min", f"{aorta} - {veins}")
    yield "collateral_flow_l_min", collateral
    yield from _check_heart_rates("collateral flow", flows)


def _pulse_wave_velocity(roster: Roster, inputs: StudyInputs) -> Iterator[Finding]:
    if inputs.path_length_mm is None:
        return
    label = "Pulse wave velocity"
    ends = _Sum(roster, inputs.path_ends)
    upstrokes = []
    for name, flow in zip(ends.names, ends.flows, strict=True):
        try:
            upstrokes.append(fit_upstroke(flow))
        except PCFlowError as error:
            yield _withheld(label, str(error), vessel=name)
            return
    delay_ms, error_ms = transit_time_ms(*upstrokes)
    delay = f"{delay_ms:.1f} ± {error_ms:.1f} ms"
    first, second = ends.names
    if delay_ms < max(2 * error_ms, inputs.path_length_mm / MAX_PULSE_WAVE_VELOCITY_M_S):
        reason = (
            f"the delay from {first} to {second} is {delay}, too short to measure; "
            "check both curves and their order"
        )
        yield _withheld(label, reason)
        return
    formula = f"{inputs.path_length_mm:g} mm / ({delay}), foot to foot, {first} to {second}"
    velocity = Quantity(label, inputs.path_length_mm / delay_ms, "m/s", formula, decimals=1)
    yield "pulse_wave_velocity_m_s", velocity
    yield from _check_heart_rates("pulse wave velocity", ends.flows)


def _withheld(label: str, reason: str, vessel: str | None = None) -> QualityWarning:
    return QualityWarning(WarningCode.QUANTITY_WITHHELD, f"{label} is withheld: {reason}.", vessel)


def _check_heart_rates(label: str, flows: Sequence[Flow]) -> Iterator[QualityWarning]:
    rates_bpm = [flow.heart_rate_bpm for flow in flows]
    if max(rates_bpm) > min(rates_bpm) * (1 + HEART_RATE_TOLERANCE):
        yield QualityWarning(
            WarningCode.HEART_RATES_DIFFER,
            f"The heart rate ranges from {min(rates_bpm):.0f} to {max(rates_bpm):.0f} a minute "
            f"over the scans behind {label}: check that the patient's state was the same.",
        )
