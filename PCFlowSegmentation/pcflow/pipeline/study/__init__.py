"""Several scans of one examination, and the quantities that need more than one vessel."""

from pcflow.pipeline.study.combining import as_study, combine
from pcflow.pipeline.study.inputs import StudyInputs
from pcflow.pipeline.study.results import FailedScan, Quantity, Study, StudyVessel
from pcflow.pipeline.study.running import Plan, analyze_study

__all__ = [
    "FailedScan",
    "Plan",
    "Quantity",
    "Study",
    "StudyInputs",
    "StudyVessel",
    "analyze_study",
    "as_study",
    "combine",
]
