"""A scan as two NIfTI or NRRD files: a phase image and its magnitude."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path

from pcflow.reading.arrays import require_facts, scan_from_arrays
from pcflow.reading.entry import ScanEntry
from pcflow.reading.facts import Facts, MissingFactError
from pcflow.reading.sources import SourceFile, as_paths
from pcflow.reading.volumes import SUFFIX, read_volume, volume_shape
from pcflow.values import Identity, PCFlowError, Scan

_PHASE_WORDS = {"p", "ph", "pha", "phase", "vel", "velocity"}
_MAGNITUDE_WORDS = {"m", "mag", "magn", "magnitude", "mod", "modulus"}


@dataclass(frozen=True)
class VolumePair:
    phase: Path
    magnitude: Path | None

    def check(self, facts: Facts) -> Path:
        """The magnitude's file, provided that nothing is left to ask."""
        magnitude = as_paths(facts.magnitude_file)[0] if facts.magnitude_file else self.magnitude
        if magnitude is None:
            cause = f"{self.phase} is taken for a phase image, but its magnitude is not known."
            raise MissingFactError(cause, "magnitude_file")
        require_facts(facts)
        return magnitude

    def read(self, facts: Facts) -> Scan:
        magnitude_path = self.check(facts)
        phase = read_volume(self.phase)
        rows, columns = phase.images.shape[1:]
        magnitude = read_volume(magnitude_path)
        aligned = magnitude.on_grid(phase.placement.affine(phase.spacing_mm), (rows, columns))
        if aligned is None or magnitude.images.size != phase.images.size:
            raise PCFlowError(
                f"{magnitude_path} and {self.phase} differ in size or place. "
                "Give both from the same acquisition."
            )
        return scan_from_arrays(
            aligned,
            phase.images,
            spacing_mm=phase.spacing_mm,
            placement=phase.placement,
            identity=_identity(self.phase),
            **asdict(facts),
        )


def find_volume_pairs(files: list[SourceFile]) -> list[ScanEntry]:
    """Pair by name: `x_ph.nii` or `x_phase.nrrd` goes with `x.nii` or `x_mag.nrrd`.

    Two that fit may be anatomy and a complex difference, so the user is asked. A file given alone
    is taken for a phase image, whatever its name.
    """
    volumes = [file for file in files if file.member is None and SUFFIX.search(file.location)]
    phases = [file for file in volumes if _words(file) & _PHASE_WORDS]
    others = [file for file in volumes if file not in phases]
    matches = {
        phase: [file for file in others if file != phase and _scan_name(file) == _scan_name(phase)]
        for phase in (volumes if len(files) == 1 else phases)
    }
    # Masks and maps are often named after the phase image that they were made from.
    paired = {phase: found for phase, found in matches.items() if found} or matches
    return [_entry(phase, found[0] if len(found) == 1 else None) for phase, found in paired.items()]


def _words(file: SourceFile) -> set[str]:
    return set(re.split(r"[\W_]+", SUFFIX.sub("", file.path.name).lower()))


def _scan_name(file: SourceFile) -> tuple[Path, set[str]]:
    return file.path.parent, _words(file) - _PHASE_WORDS - _MAGNITUDE_WORDS


def _identity(phase: Path) -> Identity:
    """File names often hold a patient's, so none reaches the results."""
    return Identity(vendor="NIfTI" if ".nii" in phase.name.lower() else "NRRD")


def _entry(phase: SourceFile, magnitude: SourceFile | None) -> ScanEntry:
    pair = VolumePair(phase.path, magnitude.path if magnitude else None)
    shape, problem, question = (0, 0, 0), None, None
    try:
        shape = volume_shape(phase.path)
        if shape[0] == 1:
            raise PCFlowError(
                f"{phase} is a single frame, but flow needs a cine in one file "
                "(for Philips, convert with dcm2niix --ignore_trigger_times -p n)."
            )
        pair.check(Facts())
    except MissingFactError as error:
        question = str(error)
    except PCFlowError as error:
        problem = str(error)
    return ScanEntry(
        identity=_identity(phase.path),
        frame_count=shape[0],
        image_shape=shape[1:],
        venc_cm_s=None,
        problem=problem,
        question=question,
        velocity_files=(phase,),
        magnitude_files=(magnitude,) if magnitude else (),
        read=pair.read,
    )
