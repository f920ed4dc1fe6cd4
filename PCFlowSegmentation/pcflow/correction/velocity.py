"""Putting a corrected velocity into a scan."""

from dataclasses import replace

import numpy as np

from pcflow.values import FloatArray, Scan


def with_velocity(scan: Scan, velocity: FloatArray) -> Scan:
    """`scan` with a new through-plane velocity, in its vectors too. Takes over the array."""
    velocity.flags.writeable = False  # so that Scan need not copy it
    vectors = scan.vectors
    if vectors is not None:
        vectors = np.concatenate([vectors[..., :2], velocity[..., None]], axis=-1)
    return replace(scan, velocity=velocity, vectors=vectors)
