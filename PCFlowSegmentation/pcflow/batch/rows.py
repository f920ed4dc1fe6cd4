"""The rows of summary.csv."""

from collections.abc import Mapping

from pcflow.outputs.formats import Record
from pcflow.values import FloatArray, QualityWarning, WarningCode
from pcflow.values.anatomy import colours
from pcflow.values.quantities import Scope, definitions

VesselKey = tuple[str, str, str]

OK, FAILED, NO_FLOW = "ok", "failed", "no-flow"
# Scripts may count on these places. Every other quantity follows them.
RELEASED_HEADER = (
    "study,vessel,status,net_ml,forward_ml,backward_ml,regurgitant_fraction_pct,peak_velocity_cm_s,"
    "output_l_min,index_l_min_m2,heart_rate_bpm,peak_flow_ml_s,peak_gradient_mmhg,min_area_mm2,"
    "max_area_mm2,area_change_pct,distensibility_per_mmhg,flow_displacement_pct,offset_cm_s,"
    "unwrapped_pixels,uncorrected_net_ml,qp_qs,cardiac_output_l_min,cardiac_index_l_min_m2,"
    "lung_split_right_pct,collateral_flow_l_min,pulse_wave_velocity_m_s,confidence,warnings,"
    "corrected,series,patient_id,study_date,reason"
)


def columns() -> list[str]:
    keys = [row.key for row in definitions(Scope.VESSEL | Scope.STUDY)]
    return list(dict.fromkeys([*RELEASED_HEADER.split(","), *keys]))


def failure_row(reason: str, status: str = FAILED, series: int | None = None) -> Record:
    return {"status": status, "series": series, "reason": " ".join(reason.split())}


def vessel_key(record: Record, vessel: Record) -> VesselKey:
    """The same in every results.json that has this vessel of this scan."""
    scan = record["scans"][vessel["scan"]]
    return scan["series_uid"], scan["magnitude_digest"], vessel["name"]


def study_rows(
    record: Record,
    tiles: Mapping[VesselKey, tuple[int, FloatArray | None]],
    is_corrected: bool,
    note: str,
) -> list[Record]:
    """A row for each vessel of a results.json, then for each scan that failed.

    `tiles` has each vessel's place among the thumbnails, and its contours' confidence. A row's
    `messages`, `tile` and `colour` are for the review page alone.
    """
    who = {name: record["study"][name] for name in ("patient_id", "study_date")}
    all_warnings = [QualityWarning(**warning) for warning in record["warnings"]]
    rows = []
    for name, vessel in record["vessels"].items():
        tile, confidence = tiles[vessel_key(record, vessel)]
        warnings = [w for w in all_warnings if w.concerns(name, vessel["name"], vessel["scan"])]
        beside = (
            one["name"] for one in record["vessels"].values() if one["scan"] == vessel["scan"]
        )
        rows.append(
            {
                "vessel": name,
                "status": OK,
                **{row.key: vessel.get(row.key) for row in definitions(Scope.VESSEL)},
                **record["quantities"],
                "confidence": None if confidence is None else float(confidence.min()),
                "warnings": " ".join(sorted({warning.code for warning in warnings})),
                "corrected": "yes" if is_corrected or vessel["edited_frames"] else "no",
                "series": vessel["series_number"],
                **who,
                "reason": note,
                "messages": [[warning.vessel, warning.message] for warning in warnings],
                "tile": tile,
                "colour": colours(beside)[vessel["name"]],
            }
        )
    for scan in record["failed_scans"]:
        row = failure_row(scan["reason"], series=scan["series_number"])
        rows.append({**row, **who, "warnings": WarningCode.SCAN_FAILED.value})
    return rows
