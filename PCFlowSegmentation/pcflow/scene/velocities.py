"""Named alternatives to a scan's own velocity, such as a filtered one."""

from dataclasses import replace
from typing import Any

from pcflow.pipeline.settings import ORIGINAL_VELOCITY
from pcflow.scene import images
from pcflow.scene.nodes import Node, SceneRecord
from pcflow.values import FloatArray, PCFlowError, Scan


class Velocities:
    """Each is in the terms of the original: cm/s, the scanner's sign, the offset still in it."""

    def __init__(self, record: SceneRecord, scan: Scan) -> None:
        self._record, self._scan = record, scan

    def _entries(self) -> dict[str, Any]:
        saved = self._record.read("Velocities") or {}
        entries = {ORIGINAL_VELOCITY: {"prefix": "", "details": None}, **saved}
        get = self._record.get
        return {name: entry for name, entry in entries.items() if get(f"{entry['prefix']}Velocity")}

    def _entry(self, name: str) -> Any:
        if name not in (entries := self._entries()):
            raise PCFlowError(
                f"There is no velocity {name!r}. Choose one of: {', '.join(entries)}."
            )
        return entries[name]

    @property
    def names(self) -> list[str]:
        """The original first."""
        return list(self._entries())

    def role(self, name: str) -> str:
        return f"{self._entry(name)['prefix']}Velocity"

    def sequence(self, name: str) -> Node:
        return self._record.get(self.role(name))

    def details(self, name: str) -> Any:
        """Whatever was stored with it: how it was made, say."""
        return self._entry(name)["details"]

    def scan(self, name: str) -> Scan:
        """The scan with this velocity in place of its own."""
        if name == ORIGINAL_VELOCITY:
            return self._scan
        vectors = self._record.get(f"{self._entry(name)['prefix']}Vectors")
        velocity = images.read_sequence(self.sequence(name))
        return replace(
            self._scan, velocity=velocity, vectors=vectors and images.read_sequence(vectors)
        )

    def remove(self, name: str) -> None:
        if name == ORIGINAL_VELOCITY:
            raise PCFlowError("The original velocity cannot be removed. Close the scan instead.")
        self._record.remove(self.role(name))
        self.tidy()

    def tidy(self) -> None:
        """Remove what is left of alternatives whose frames are gone."""
        for entry in (self._record.read("Velocities") or {}).values():
            prefix = entry["prefix"]
            if self._record.get(f"{prefix}Velocity") is None:
                self._record.remove(f"{prefix}VelocityVolume", f"{prefix}Vectors")

    def store(
        self, name: str, velocity: FloatArray, vectors: FloatArray | None, details: object
    ) -> None:
        if name == ORIGINAL_VELOCITY or not name.strip():
            raise PCFlowError(f"Give the new velocity a name other than {ORIGINAL_VELOCITY!r}.")
        scan = replace(self._scan, velocity=velocity, vectors=vectors)
        record = self._record
        saved = record.read("Velocities") or {}
        prefix = saved[name]["prefix"] if name in saved else f"Alternative{len(saved)}"
        record.write("Velocities", saved | {name: {"prefix": prefix, "details": details}})
        record.remove(f"{prefix}Velocity", f"{prefix}VelocityVolume", f"{prefix}Vectors")
        images.write_sequence(record, f"{prefix}Velocity", f"{name} velocity", scan, scan.velocity)
        if scan.vectors is not None:
            images.write_sequence(record, f"{prefix}Vectors", f"{name} vectors", scan, scan.vectors)
