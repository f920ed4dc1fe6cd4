"""From velocities and contours to numbers."""

from pcflow.measurement.flow import Flow, measure

__all__ = ["Flow", "measure"]
