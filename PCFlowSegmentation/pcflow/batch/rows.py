"""The rows of summary.csv."""

from collections.abc import Iterable, Mapping

from pcflow.outputs.formats import Record
from pcflow.values import FloatArray, WarningCode

VesselKey = tuple[str, str, str]

OK, FAILED, NO_FLOW = "ok", "failed", "no-flow"
VESSEL_COLUMNS = (
    "net_ml",
    "forward_ml",
    "backward_ml",
    "regurgitant_fraction_pct",
    "peak_velocity_cm_s",
    "output_l_min",
    "index_l_min_m2",
    "heart_rate_bpm",
    "peak_flow_ml_s",
    "peak_gradient_mmhg",
    "min_area_mm2",
    "max_area_mm2",
    "area_change_pct",
    "distensibility_per_mmhg",
    "flow_displacement_pct",
    "offset_cm_s",
    "unwrapped_pixels",
    "uncorrected_net_ml",
)
STUDY_COLUMNS = (
    "qp_qs",
    "cardiac_output_l_min",
    "cardiac_index_l_min_m2",
    "lung_split_right_pct",
    "collateral_flow_l_min",
    "pulse_wave_velocity_m_s",
)
COLUMNS = (
    "study",
    "vessel",
    "status",
    *VESSEL_COLUMNS,
    *STUDY_COLUMNS,
    "confidence",
    "warnings",
    "corrected",
    "series",
    "patient_id",
    "study_date",
    "reason",
)
# Where a reader can put a number right, as against what only another scan would.
CORRECTABLE = frozenset(
    {
        WarningCode.DOUBTFUL_CONTOUR,
        WarningCode.UNRESOLVED_ALIASING,
        WarningCode.SIGNAL_LOSS,
        WarningCode.DIRECTION_CONFLICT,
        WarningCode.REPEATS_DISAGREE,
    }
)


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
    `messages` and `tile` are for the review page alone.
    """
    who = {name: record["study"][name] for name in ("patient_id", "study_date")}
    quantities = {name: record["quantities"].get(name) for name in STUDY_COLUMNS}
    rows = []
    for name, vessel in record["vessels"].items():
        tile, confidence = tiles[vessel_key(record, vessel)]
        warnings = [
            warning
            for warning in record["warnings"]
            if warning["vessel"] in (None, name) and warning["code"] != WarningCode.SCAN_FAILED
        ]
        rows.append(
            {
                "vessel": name,
                "status": OK,
                **{column: vessel[column] for column in VESSEL_COLUMNS},
                **quantities,
                "confidence": None if confidence is None else float(confidence.min()),
                "warnings": " ".join(sorted({warning["code"] for warning in warnings})),
                "corrected": "yes" if is_corrected or vessel["edited_frames"] else "no",
                "series": vessel["series_number"],
                **who,
                "reason": note,
                "messages": [[warning["vessel"], warning["message"]] for warning in warnings],
                "tile": tile,
            }
        )
    for scan in record["failed_scans"]:
        rows.append(failure_row(scan["reason"], series=scan["series_number"]) | who)
    return rows


def codes(rows: Iterable[Record]) -> set[str]:
    return {code for row in rows for code in row.get("warnings", "").split()}
