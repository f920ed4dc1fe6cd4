"""The PCFlowFilter panel, and its logic for the console."""

import sys
from pathlib import Path

# Slicer puts a module's folder on the path only as it reads that module, and may read this one
# before PCFlowSegmentation, which holds pcflow. An installed extension has both in one folder.
_SIBLING = Path(__file__).parents[2] / "PCFlowSegmentation"
if _SIBLING.is_dir() and str(_SIBLING) not in sys.path:
    sys.path.append(str(_SIBLING))
