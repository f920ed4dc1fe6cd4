"""Flow through contours or masks that came without numbers, where their images can be found."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from pcflow.outputs.comparison.cases import Drawn
from pcflow.outputs.comparison.matching import difference, mask_on
from pcflow.outputs.comparison.statistics import VESSEL_QUANTITIES
from pcflow.outputs.formats import Record
from pcflow.pipeline import Analysis, Settings
from pcflow.pipeline.study.running import load_asking
from pcflow.reading import ScanEntry, find
from pcflow.values import PCFlowError, Scan
from pcflow.values.masks import contours_from_masks
from pcflow.values.scan_reference import ScanReference


class Images:
    """Finds and corrects scans. It keeps the last of each, since a study's vessels share them."""

    def __init__(self) -> None:
        self._find = lru_cache(maxsize=1)(find)
        self._analysis: Analysis | None = None

    def measure(self, vessel: Drawn, other: Drawn, name: str, sources: Sequence[Path]) -> Record:
        """The numbers of `vessel`, with the corrections and the direction that `other` had."""
        analysis = self._analysis_of(vessel if other.scan is None else other, tuple(sources))
        contours, flipped = vessel.contours, vessel.flipped
        if contours is None:
            mask = mask_on(vessel, Drawn(name=name, scan=ScanReference.of(analysis.scan)))
            assert mask is not None, "the scan was chosen by its pixels"
            contours, flipped = contours_from_masks(mask), other.flipped
        # The name decides which way is forward, so a mask takes that of its partner.
        name = vessel.name if vessel.scan else other.name if other.scan else name
        flow = analysis.measure(name, contours, flip=flipped).flow
        return {key: getattr(flow, key) for key in VESSEL_QUANTITIES if hasattr(flow, key)}

    def _analysis_of(self, host: Drawn, sources: tuple[Path, ...]) -> Analysis:
        settings, last = _settings(host.scan_record), self._analysis
        if last and host.scan and last.settings == settings and _is_on(host, last.scan):
            return last
        scans = (_load(entry, host) for entry in self._find(sources) if _may_hold(entry, host))
        fitting = [scan for scan in scans if _is_on(host, scan)]
        if not fitting:
            raise PCFlowError("Its images were not found. Give their folder (--images).")
        if len(fitting) > 1 and host.scan is None:
            raise PCFlowError("Several scans fit the masks. Give the folder of one (--images).")
        self._analysis = Analysis(fitting[0], settings)
        return self._analysis


def _may_hold(entry: ScanEntry, host: Drawn) -> bool:
    if host.scan is None:
        return entry.frame_count == host.grid[2] and not entry.problem
    return entry.identity.series_uid == host.scan.series_uid and not entry.problem


def _load(entry: ScanEntry, host: Drawn) -> Scan:
    known = {key: host.scan_record[key] for key in ("venc_cm_s", "rr_ms") if host.scan_record}
    scan = load_asking(entry, known, set())
    overruled = {key: value for key, value in known.items() if getattr(scan, key) != value}
    return entry.load(**known) if overruled else scan


def _is_on(vessel: Drawn, scan: Scan) -> bool:
    return difference(vessel, Drawn(name="", scan=ScanReference.of(scan))) is None


def _settings(scan_record: Record) -> Settings:
    if not scan_record:
        return Settings()
    saved = scan_record["settings"]
    if saved["phantom"] or saved["velocity_label"] != Settings.velocity_label:
        raise PCFlowError("The other side used a phantom or a filter, which cannot be repeated.")
    return Settings(**{key: saved[key] for key in ("correct_offset", "offset_order", "unwrap")})
