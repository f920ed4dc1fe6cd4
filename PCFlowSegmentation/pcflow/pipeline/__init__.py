"""The one place where the stages are put in order."""

from pcflow.pipeline.analysis import Analysis, analyze
from pcflow.pipeline.results import Result, Settings, Vessel

__all__ = ["Analysis", "Result", "Settings", "Vessel", "analyze"]
