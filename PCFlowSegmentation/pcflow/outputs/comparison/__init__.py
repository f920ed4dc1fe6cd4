"""Two sets of results, contours or masks, compared with the statistics of both papers."""

from pcflow.outputs.comparison.comparing import compare
from pcflow.outputs.comparison.files import save_comparison
from pcflow.outputs.comparison.statistics import Agreement, Comparison, Pair

__all__ = ["Agreement", "Comparison", "Pair", "compare", "save_comparison"]
