"""Filtered velocity in Slicer's scene, and views of it before and after.

`filters()` holds a `ScanFilter` for each flow scan, and a `VolumeFilter` for each segment of
another vector volume that was filtered.
"""

from pcflow.scene.filtering.registry import Filters, filters
from pcflow.scene.filtering.scan_filter import ScanFilter
from pcflow.scene.filtering.sources import VolumeSource
from pcflow.scene.filtering.volume_filter import VolumeFilter

__all__ = ["Filters", "ScanFilter", "VolumeFilter", "VolumeSource", "filters"]
