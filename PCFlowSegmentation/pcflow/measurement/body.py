"""Body size, for indexing flows."""

import math


def body_surface_area_m2(height_cm: float, weight_kg: float) -> float:
    """Mosteller's formula."""
    return math.sqrt(height_cm * weight_kg / 3600)
