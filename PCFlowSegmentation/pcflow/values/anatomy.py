"""The usual vessels, and which way their blood normally runs."""

import re

import numpy as np

from pcflow.values.placement import Vector
from pcflow.values.scan import Scan

# LPS unit vectors.
NORMAL_FLOW_DIRECTIONS: dict[str, Vector] = {
    "AAo": (0.0, 0.0, 1.0),
    "DAo": (0.0, 0.0, -1.0),
    "MPA": (0.0, 0.7, 0.7),
    "LPA": (0.6, 0.8, 0.0),
    "RPA": (-1.0, 0.0, 0.0),
    "SVC": (0.0, 0.0, -1.0),
    "IVC": (0.0, 0.0, 1.0),
}
USUAL_NAMES = tuple(NORMAL_FLOW_DIRECTIONS)


def neutral_name(number: int) -> str:
    """The name of a vessel that could not be identified."""
    return f"Vessel {number}"


def is_neutral_name(name: str) -> bool:
    return re.fullmatch(r"Vessel \d+", name) is not None


def usual_name(name: str) -> str | None:
    """The usual name that `name` spells in any case, if any."""
    return next((usual for usual in USUAL_NAMES if usual.lower() == name.strip().lower()), None)


def anatomical_sign(scan: Scan, name: str) -> int | None:
    """The sign of velocity that is normal flow in the vessel `name`.

    None unless the vessel is a usual one, the scan's sign is confirmed, and the vessel's normal
    course is within 60 degrees of the slice normal.
    """
    usual = usual_name(name)
    if usual is None or not scan.sign_confirmed:
        return None
    alignment = float(np.dot(NORMAL_FLOW_DIRECTIONS[usual], scan.flow_axis))
    return int(np.sign(alignment)) if abs(alignment) >= 0.5 else None
