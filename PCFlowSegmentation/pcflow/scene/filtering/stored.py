"""Filter settings in a saved scene."""

from dataclasses import asdict
from typing import Any

from pcflow.pipeline.filtering import FilterSettings
from pcflow.scene.nodes import SceneRecord

PARAMETER, LABEL = "FilterSettings", "FilterVelocity"


def write_settings(record: SceneRecord, settings: FilterSettings | None) -> None:
    # numpy's integers are accepted as settings, but not by JSON.
    values = settings and {
        name: value.item() if hasattr(value, "item") else value
        for name, value in asdict(settings).items()
    }
    record.write(PARAMETER, values)


def read_settings(record: SceneRecord) -> FilterSettings | None:
    saved = record.read(PARAMETER)
    return None if saved is None else FilterSettings(**saved)


def filter_of(record: SceneRecord, velocity_label: str) -> dict[str, Any] | None:
    """As `Settings.velocity_filter`, if the scan's filter made that velocity."""
    saved = record.read(PARAMETER) if record.read(LABEL) == velocity_label else None
    return saved and saved | {"norm": str(saved["norm"])}
