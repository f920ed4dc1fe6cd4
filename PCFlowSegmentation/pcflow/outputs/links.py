"""source.json: where a batch found a study, with no folder's name that could name the patient."""

import os
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from pcflow.outputs.formats import Record, json_bytes, parse_record, read_file
from pcflow.values import PCFlowError
from pcflow.values.privacy import name_digest

FORMAT_VERSION = 1
FILE_NAME = "source.json"


def link_bytes(root: Path, places: Iterable[Sequence[str]], private: Collection[str]) -> bytes:
    """`places` are paths from `root`, in parts. A private part is kept only as a short digest."""

    def masked(parts: Sequence[str]) -> list[str | Record]:
        return [{"digest": name_digest(part)} if part in private else part for part in parts]

    return json_bytes(
        {
            "format": "pcflow-source",
            "format_version": FORMAT_VERSION,
            "root": [root.anchor, *masked(root.parts[1:])],
            "places": list(map(masked, places)),
        }
    )


def linked_sources(
    folder: str | os.PathLike[str], root: str | os.PathLike[str] | None = None
) -> list[Path]:
    """The folders and zips that hold the images of the results in `folder`, as far as they exist.

    Give `root` if the folder that the batch analysed has moved since.
    """
    file = Path(folder, FILE_NAME)
    if not file.is_file():
        return []
    record = parse_record(read_file(file, "the link"), "source", FORMAT_VERSION, str(file))
    try:
        roots = _follow([Path()], record["root"]) if root is None else [Path(root)]
        return [path for place in record["places"] for path in _follow(roots, place)]
    except (KeyError, TypeError) as error:
        raise PCFlowError(f"{file} is damaged. Run the batch again to write it anew.") from error


def _follow(paths: list[Path], parts: list[str | Record]) -> list[Path]:
    for part in parts:
        if isinstance(part, str):
            paths = [path / part for path in paths]
        else:
            children = (child for path in paths for child in path.glob("*"))
            paths = sorted(child for child in children if name_digest(child.name) == part["digest"])
    return [path for path in paths if path.exists()]
