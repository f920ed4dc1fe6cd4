"""What a study is called: a relative path that is safe anywhere and names no patient."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import chain, count, takewhile
from pathlib import Path

from pcflow.batch.grouping import Found
from pcflow.batch.places import digest
from pcflow.outputs.masks import WINDOWS_DEVICES

MAX_PART_BYTES = 120
# A study's folder may lie beside the batch's files, or within another study's folder.
OUTPUT_NAMES = re.compile(
    r"masks|(summary|flow)\.csv|(review(-\d+)?|report)\.html|report\.dcm|thumbnails\.jpg"
    r"|(results|contours|source|batch)\.json",
    re.IGNORECASE,
)


def label_studies(
    studies: Sequence[Found],
    root: Path,
    earlier: Mapping[str, str],
    is_private: Callable[[str], bool],
    reserved: Collection[str] = (),
) -> dict[str, Found]:
    """Each study by its label, in order. A study keeps the label that it has in `earlier`.

    No label starts with a name in `reserved`.
    """
    known = {identity: label for label, identity in earlier.items()}
    labelled = {known[study.identity]: study for study in studies if study.identity in known}
    taken = {label.casefold() for label in labelled}
    at_home = Counter(study.home for study in studies)
    for study in studies:
        if study.identity in known:
            continue
        shares_home = at_home[study.home] > 1 or (not study.home and len(studies) > 1)
        parts = _path(study, root, shares_home, is_private)
        if parts[0] in reserved:
            parts[0] += "_"
        base = "/".join(parts)
        choices = chain([base], (f"{base}-{number}" for number in count(2)))
        label = next(choice for choice in choices if choice.casefold() not in taken)
        taken.add(label.casefold())
        labelled[label] = study
    return dict(sorted(labelled.items(), key=lambda item: natural_order(item[0])))


def natural_order(label: str) -> tuple[list[str | int], str]:
    """A sorting key under which "case 9" comes before "case 10"."""
    pieces = re.split("([0-9]+)", label.casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], label


def _path(
    study: Found, root: Path, shares_home: bool, is_private: Callable[[str], bool]
) -> list[str]:
    home = list(study.home or ([] if shares_home else [root.name]))
    parts = list(takewhile(lambda part: not is_private(part), home))
    if parts != home:
        parts.append(f"study-{(study.key or digest(study.home))[:8]}")
    elif shares_home:
        parts.append(study.title)
    elif len(parts) > 1 and parts[-1].lower() == "dicom":
        parts.pop()
    return list(map(_safe, parts))


def _safe(name: str) -> str:
    """Valid on every system, and neither hidden nor a spreadsheet's formula."""
    name = re.sub(r"(?i)\.zip$", "", unicodedata.normalize("NFC", name))
    name = re.sub(r"[^\w .,()+-]", "_", name).encode()[:MAX_PART_BYTES].decode(errors="ignore")
    name = re.sub(r"^[ .+-]|[ .]$", "_", name)
    is_reserved = WINDOWS_DEVICES.fullmatch(name.split(".")[0]) or OUTPUT_NAMES.fullmatch(name)
    return f"_{name}" if is_reserved or not name else name
