"""Simulated vessels, and how closely a method's contours match their truth."""

from dataclasses import dataclass, replace

import numpy as np

import pcflow
from pcflow.measurement.agreement import bland_altman, overlap
from pcflow.simulation import random_case, simulate
from pcflow.values import polygons

FIRST_TEST_SEED = 10_000
SEED_PHASE = 0.2


@dataclass(frozen=True)
class Score:
    """Means over the frames of one vessel. Errors are against the true contours."""

    dice: float
    sensitivity: float
    area_error_pct: float
    net_error_ml: float


@dataclass(frozen=True)
class Subject:
    """A scan and its vessel's true contours."""

    scan: pcflow.Scan
    truth: pcflow.Contours

    @classmethod
    def simulated(cls, seed, kind):
        """Cropped to 35 mm round the vessel, so that many fit in memory."""
        simulation = simulate(random_case(seed, kind))
        scan, points = simulation.scan, next(iter(simulation.truth.values())).contours.points
        margin = 35 / scan.spacing_xy_mm
        left, top = np.maximum(points.min(axis=(0, 1)) - margin, 0).astype(int)
        right, bottom = (points.max(axis=(0, 1)) + margin).astype(int)
        window = np.s_[:, top:bottom, left:right]
        scan = replace(scan, magnitude=scan.magnitude[window], velocity=scan.velocity[window])
        return cls(scan, pcflow.Contours(points - (left, top)))

    def frame_at(self, phase):
        return int(np.abs(self.scan.times_ms / self.scan.rr_ms - phase).argmin())

    def outline(self, phase=SEED_PHASE):
        frame = self.frame_at(phase)
        return pcflow.Outline(self.truth.points[frame], frame)

    def copied(self, outline):
        """The baseline that ignores the images: the seed on every frame."""
        return pcflow.Contours(np.tile(outline.points, (self.scan.frame_count, 1, 1)))

    def score(self, contours):
        counts = overlap(contours, self.truth, self.scan.image_shape)
        area, true_area = (np.abs(polygons.signed_area(c.points)) for c in (contours, self.truth))
        net_ml, true_net_ml = (self._net_ml(c) for c in (contours, self.truth))
        return Score(
            dice=counts.dice.mean(),
            sensitivity=counts.sensitivity.mean(),
            area_error_pct=100 * (area.mean() / true_area.mean() - 1),
            net_error_ml=(net_ml - true_net_ml) * np.sign(true_net_ml),
        )

    def _net_ml(self, contours):
        scan = self.scan
        curve_ml_s = contours.coverage(scan).sum(scan.velocity) * scan.pixel_area_mm2 / 100
        return curve_ml_s @ scan.frame_durations_ms / 1000


def held_out(kind, count):
    return [Subject.simulated(FIRST_TEST_SEED + index, kind) for index in range(count)]


def column(scores, name):
    return np.array([getattr(score, name) for score in scores])


def mean_and_sd(values):
    return bland_altman(values).text()
