"""Saving what a filter did. docs/filtering.md describes each file."""

from collections.abc import Iterable
from dataclasses import asdict
from os import PathLike
from pathlib import Path

import numpy as np

from pcflow._version import __version__
from pcflow.outputs.filter_picture import picture_png
from pcflow.outputs.filter_vtk import arrows_vtp, frames_vtu, series_pvd
from pcflow.outputs.formats import Record, csv_bytes, json_bytes
from pcflow.outputs.masks import file_stems
from pcflow.outputs.writing import write_together
from pcflow.pipeline.filtering import VesselFiltering

FORMAT_VERSION = 1


def save_filtering(
    results: Iterable[VesselFiltering], folder: str | PathLike[str], *, picture: bool = True
) -> list[Path]:
    """Write each vessel's table, curves, picture and VTK files: all of them, or none.

    The picture is the only file that needs matplotlib. Returns the files written.
    """
    results, folder = list(results), Path(folder)
    files: dict[Path, bytes | None] = {}
    for stem, result in zip(file_stems(r.vessel.name for r in results), results, strict=True):
        name = f"{stem}_filtered"
        frames = {f"{name}/frame_{i:03}.vtu": data for i, data in enumerate(frames_vtu(result))}
        # An earlier run's extra frames and picture would pass for this one's.
        files |= dict.fromkeys((folder / name).glob("frame_*.vtu"))
        contents = {
            **frames,
            f"{name}.pvd": series_pvd(list(frames), result.scan.times_ms),
            f"{name}_arrows.vtp": arrows_vtp(result),
            f"{name}.png": picture_png(result) if picture else None,
            f"{name}.csv": _curves_csv(result),
            f"{name}.json": json_bytes(_record(result)),
        }
        files |= {folder / path: content for path, content in contents.items()}
    write_together(files)
    return [path for path, content in files.items() if content is not None]


def _record(result: VesselFiltering) -> Record:
    def number(value: float | None) -> float | None:
        return value if value is not None and np.isfinite(value) else None

    rows = result.table()
    return {
        "format": "pcflow-filtering",
        "format_version": FORMAT_VERSION,
        "pcflow_version": __version__,
        "vessel": result.vessel.name,
        "series_uid": result.scan.identity.series_uid,
        "components": result.after.vectors.shape[-1],
        "settings": asdict(result.settings) | {"norm": number(result.settings.norm)},
        "offset_cm_s": result.vessel.offset_cm_s,
        "unwrapped_pixels": result.vessel.unwrapped_pixels,
        "before": {row.key: number(row.before) for row in rows},
        "after": {row.key: number(row.after) for row in rows},
        "warnings": [{"code": w.code, "message": w.message} for w in result.warnings],
    }


def _curves_csv(result: VesselFiltering) -> bytes:
    before, after = result.before.wall, result.after.wall
    columns = {
        "frame": np.arange(result.scan.frame_count),
        "time_ms": result.scan.times_ms,
        "flow_before_ml_s": result.vessel.flow.curve_ml_s,
        "flow_after_ml_s": result.flow.curve_ml_s,
        "mean_wall_shear_rate_before_per_s": before.mean_curve_per_s,
        "mean_wall_shear_rate_after_per_s": after.mean_curve_per_s,
        "peak_wall_shear_rate_before_per_s": before.peak_curve_per_s,
        "peak_wall_shear_rate_after_per_s": after.peak_curve_per_s,
    }
    cells = ([None if np.isnan(v) else round(v, 3) for v in c.tolist()] for c in columns.values())
    return csv_bytes(list(columns), zip(*cells, strict=True))
