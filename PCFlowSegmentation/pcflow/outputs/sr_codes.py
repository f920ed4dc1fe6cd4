"""The coded concepts of the structured report. Where DICOM has none, the scheme is our own."""

from dataclasses import dataclass

from pydicom.sr.coding import Code

PRIVATE_SCHEME = "99PCFLOW"

MRI = Code("25056-3", "LN", "MRI unspecified body region")
FLOW_QUANTIFICATION = Code("122604", "DCM", "Flow Quantification")
LUMEN = Code("91747007", "SCT", "Lumen of blood vessel")
COMMENT = Code("121106", "DCM", "Comment")
EQUATION = Code("121420", "DCM", "Equation")
DIRECTION_OF_FLOW = Code("260674002", "SCT", "Direction of flow")
ANTEGRADE = Code("263677008", "SCT", "Antegrade")
RETROGRADE = Code("312004007", "SCT", "Retrograde")
MINIMUM = Code("255605001", "SCT", "Minimum")
MAXIMUM = Code("56851009", "SCT", "Maximum")
SITES = {
    "AAo": Code("54247002", "SCT", "Ascending aorta"),
    "DAo": Code("32672002", "SCT", "Descending aorta"),
    "MPA": Code("45341000", "SCT", "Pulmonary trunk"),
    "LPA": Code("50408007", "SCT", "Left pulmonary artery"),
    "RPA": Code("78480002", "SCT", "Right pulmonary artery"),
    "SVC": Code("48345005", "SCT", "Superior vena cava"),
    "IVC": Code("64131007", "SCT", "Inferior vena cava"),
}


@dataclass(frozen=True)
class Concept:
    """What a number is. `unit` is in UCUM, and is the unit that the number has in results.json."""

    name: Code
    unit: str
    derivation: Code | None = None
    direction: Code | None = None


def _own(value: str, meaning: str) -> Code:
    return Code(value, PRIVATE_SCHEME, meaning)


_AREA = Code("42798000", "SCT", "Area")
_PEAK_VELOCITY = Code("20355-4", "LN", "Peak velocity")

# By key in results.json. Forward and backward figures never share a name, so that a reader that
# ignores modifiers cannot take one for the other.
VESSEL = {
    "net_ml": Concept(Code("122645", "DCM", "Net Forward Volume"), "ml"),
    "forward_ml": Concept(Code("90096001", "SCT", "Stroke volume"), "ml", direction=ANTEGRADE),
    "backward_ml": Concept(_own("BACKWARD-VOLUME", "Backward volume"), "ml", direction=RETROGRADE),
    "regurgitant_fraction_pct": Concept(Code("399301000", "SCT", "Regurgitant fraction"), "%"),
    "output_l_min": Concept(_own("OUTPUT", "Net flow per minute"), "l/min"),
    "index_l_min_m2": Concept(_own("INDEX", "Net flow per minute, indexed"), "l/min/m2"),
    "peak_flow_ml_s": Concept(Code("34141-2", "LN", "Peak instantaneous flow rate"), "ml/s"),
    "peak_velocity_cm_s": Concept(_PEAK_VELOCITY, "cm/s", direction=ANTEGRADE),
    "peak_backward_velocity_cm_s": Concept(
        _own("BACKWARD-PEAK", "Peak backward velocity"), "cm/s", direction=RETROGRADE
    ),
    "peak_gradient_mmhg": Concept(Code("20247-3", "LN", "Peak gradient"), "mm[Hg]"),
    "heart_rate_bpm": Concept(Code("8867-4", "LN", "Heart rate"), "/min"),
    "min_area_mm2": Concept(_AREA, "mm2", derivation=MINIMUM),
    "max_area_mm2": Concept(_AREA, "mm2", derivation=MAXIMUM),
    "flow_displacement_pct": Concept(_own("DISPLACEMENT", "Flow displacement"), "%"),
    "distensibility_per_mmhg": Concept(_own("DISTENSIBILITY", "Distensibility"), "/mm[Hg]"),
}
FRAME = {
    "times_ms": Concept(Code("122666", "DCM", "Time relative to R-wave peak"), "ms"),
    "curve_ml_s": Concept(Code("33878-0", "LN", "Volume flow"), "ml/s"),
    "area_mm2": Concept(_AREA, "mm2"),
}
STUDY = {
    "qp_qs": Concept(Code("29462-9", "LN", "Pulmonary-to-systemic shunt flow ratio"), "1"),
    "qp_qs_stroke_volumes": Concept(_own("QP-QS-VOLUMES", "Qp/Qs of stroke volumes"), "1"),
    "cardiac_output_l_min": Concept(Code("82799009", "SCT", "Cardiac output"), "l/min"),
    "cardiac_index_l_min_m2": Concept(Code("54993008", "SCT", "Cardiac index"), "l/min/m2"),
    "lung_split_right_pct": Concept(_own("RIGHT-LUNG", "Flow to the right lung"), "%"),
    "collateral_flow_l_min": Concept(_own("COLLATERAL-FLOW", "Collateral flow"), "l/min"),
    "pulse_wave_velocity_m_s": Concept(_own("PWV", "Pulse wave velocity"), "m/s"),
    "body_surface_area_m2": Concept(Code("8277-6", "LN", "Body surface area"), "m2"),
}
