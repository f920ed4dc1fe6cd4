"""The shapes that vessels take over a heartbeat, as in Appendix A of Bidhult et al.

A *shape profile* is a vessel's radius at 40 phases of the beat and 80 angles, divided by its
mean. The model is the mean profile and the first principal components of a training set.
"""

import hashlib
import io
import os
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pcflow.values import Contours, FloatArray, IntArray, PCFlowError, polygons
from pcflow.values.algebra import matmul
from pcflow.values.arrays import frozen_array
from pcflow.values.files import whole_file

PHASE_COUNT = 40
ANGLE_COUNT = 80
PROFILE_SHAPE = (PHASE_COUNT, ANGLE_COUNT)
DEFAULT_COMPONENT_COUNT = 32
MAX_COMPONENT_COUNT = 200
FORMAT_VERSION = 1
BUNDLED_PATH = Path(__file__).with_name("simulated_shapes.npz")

_MAX_BYTES = 8 * (MAX_COMPONENT_COUNT + 2) * PHASE_COUNT * ANGLE_COUNT
_MODEL_PHASES = np.arange(PHASE_COUNT) / PHASE_COUNT
_TRAINING_TURNS = 16
_SMALLEST_RADIUS = 0.1  # as a share of the mean
# What zipfile and numpy raise, depending on which bytes are wrong.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    KeyError,
    TypeError,
    ValueError,
)
_REMEDY = "Make one with `pcflow train-shapes`."


@dataclass(frozen=True, eq=False, repr=False)
class ShapeModel:
    """A mean shape profile and the ways in which profiles depart from it.

    Attributes
    ----------
    mean : (phase, angle) array
        The paper's m.
    components : (component, phase, angle) array
        The paper's V_k: orthonormal, by falling variance. More of them allow more shapes, and
        let more of the image's noise through.
    vessel_count : int
        How many vessels it was trained on.
    """

    mean: FloatArray
    components: FloatArray
    vessel_count: int

    def __post_init__(self) -> None:
        mean = frozen_array(self.mean, "A shape model's mean", np.float32)
        components = frozen_array(self.components, "A shape model's components", np.float32)
        if mean.shape != PROFILE_SHAPE or components.shape[1:] != PROFILE_SHAPE:
            raise PCFlowError(
                f"A shape model has {PHASE_COUNT} phases of {ANGLE_COUNT} angles. {_REMEDY}"
            )
        check_component_count(len(components))
        basis = components.reshape(len(components), -1)
        overlaps = matmul(basis, basis.T)
        if mean.min() <= 0 or not np.allclose(overlaps, np.eye(len(basis)), atol=1e-3):
            raise PCFlowError(
                f"A shape model needs positive radii and orthonormal components. {_REMEDY}"
            )
        object.__setattr__(self, "mean", mean)
        object.__setattr__(self, "components", components)

    def __repr__(self) -> str:
        return (
            f"<ShapeModel {self.fingerprint}: {len(self.components)} components "
            f"from {self.vessel_count} vessels>"
        )

    @property
    def fingerprint(self) -> str:
        """Sixteen hexadecimal digits that change whenever the model's behaviour does."""
        numbers = np.concatenate([self.mean[None], self.components]).astype("<f4")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]

    def weights(self, profile: FloatArray) -> FloatArray:
        """Equations 2 to 5: the least-squares weight of each component in a shape profile."""
        basis = self.components.reshape(len(self.components), -1)
        return matmul(basis, (profile - self.mean).astype(np.float32).ravel())

    def reconstruct(self, weights: FloatArray) -> FloatArray:
        """Equation 1: the shape profile that has these weights."""
        basis = self.components.reshape(len(self.components), -1)
        return self.mean + matmul(weights, basis).reshape(PROFILE_SHAPE)

    def constrain(self, radii_mm: FloatArray, phases: FloatArray) -> FloatArray:
        """The nearest radii that the model allows.

        `radii_mm` is (frame, ray), along `ray_directions` from each frame's centre. `phases` is
        each frame's time as a share of the RR interval.
        """
        resampling = Resampling(phases, radii_mm.shape[1])
        sampled_mm = resampling.to_model(radii_mm)
        return resampling.to_frames(self.constrain_sampled(sampled_mm))

    def constrain_sampled(self, radii_mm: FloatArray) -> FloatArray:
        """`constrain` for radii that are already at the model's phases and angles."""
        size_mm = radii_mm.mean()
        profile = self.reconstruct(self.weights(radii_mm / size_mm))
        # Positive radii are what keeps a contour from crossing itself.
        allowed_mm: FloatArray = size_mm * np.maximum(profile, _SMALLEST_RADIUS)
        return allowed_mm

    @classmethod
    def train(
        cls, profiles: Sequence[FloatArray], component_count: int = DEFAULT_COMPONENT_COUNT
    ) -> Self:
        """Principal component analysis of `shape_profile`s.

        Each profile also counts turned to 16 angles, because how a slice lies on the screen is
        arbitrary. Turning pairs the components, and a pair is never split, so the model may have
        one more than `component_count`. It has fewer if the profiles vary in fewer ways.
        """
        check_component_count(component_count)
        if len(profiles) < 2:
            raise PCFlowError(
                f"A shape model needs at least 2 vessels, not {len(profiles)}. "
                "Give more contours: the published model has 40."
            )
        rows = np.array(profiles, dtype=float).reshape(len(profiles), -1)
        mean = rows.mean(axis=0)[_turned_places()].mean(axis=0)
        rows -= mean
        if (rows**2).sum(axis=1).mean() < 1e-4:
            raise PCFlowError("These vessels all have one shape. Give contours that differ.")
        fitted_count = min(component_count + 1, _TRAINING_TURNS * len(rows) - 1)
        variances, components = _principal_components(rows, fitted_count)
        least = max(variances[:component_count][-1] * (1 - 1e-6), variances[0] * 1e-9)
        components = components[variances >= least][:MAX_COMPONENT_COUNT]
        return cls(
            mean.reshape(PROFILE_SHAPE), components.reshape(-1, *PROFILE_SHAPE), len(profiles)
        )

    def to_bytes(self) -> bytes:
        """The model as a NumPy .npz archive, which holds no pickle and nothing of any patient."""
        stream = io.BytesIO()
        np.savez_compressed(
            stream,
            format_version=FORMAT_VERSION,
            mean=self.mean,
            components=self.components,
            vessel_count=self.vessel_count,
        )
        return stream.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes, name: str = "This") -> Self:
        """The model that `to_bytes` wrote. Errors call the content `name`."""
        try:
            entries = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(entry.file_size for entry in entries) > _MAX_BYTES:
                raise PCFlowError(f"{name} is too large to be a shape model. {_REMEDY}")
            with np.load(io.BytesIO(content), allow_pickle=False) as archive:
                if (version := int(archive["format_version"])) > FORMAT_VERSION:
                    raise PCFlowError(
                        f"{name} is a shape model of format {version}, and this PCFlow reads "
                        f"format {FORMAT_VERSION}. Update PCFlow."
                    )
                return cls(archive["mean"], archive["components"], int(archive["vessel_count"]))
        except _DAMAGE as error:
            raise PCFlowError(f"{name} is not a shape model, or is damaged. {_REMEDY}") from error

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path`, whole or not at all."""
        with whole_file(Path(path)) as partial:
            partial.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a model that `save` or `pcflow train-shapes` wrote."""
        if not Path(path).is_file():
            raise PCFlowError(f"There is no shape model file at {path}. {_REMEDY}")
        with Path(path).open("rb") as file:
            return cls.from_bytes(file.read(_MAX_BYTES), str(path))

    @staticmethod
    @cache
    def bundled() -> "ShapeModel":
        """The model that comes with PCFlow, trained on simulated aortas and pulmonary arteries."""
        return ShapeModel.load(BUNDLED_PATH)


class Resampling:
    """Linear maps between a scan's (frame, ray) radii and the model's (phase, angle) ones."""

    def __init__(self, phases: FloatArray, ray_count: int) -> None:
        rays, angles = (np.arange(count) / count for count in (ray_count, ANGLE_COUNT))
        self._to_phases = _periodic_interpolation(phases, _MODEL_PHASES)
        self._to_angles = _periodic_interpolation(rays, angles).T
        self._to_frames = _periodic_interpolation(_MODEL_PHASES, phases)
        self._to_rays = _periodic_interpolation(angles, rays).T

    def to_model(self, radii: FloatArray) -> FloatArray:
        return matmul(self._to_phases, radii, self._to_angles)

    def to_frames(self, radii: FloatArray) -> FloatArray:
        return matmul(self._to_frames, radii, self._to_rays)


def shape_profile(contours: Contours, spacing_xy_mm: ArrayLike, phases: ArrayLike) -> FloatArray:
    """One row of the paper's matrix R, as a (phase, angle) array.

    `spacing_xy_mm` is as in `Scan`, and `phases` is each frame's time as a share of RR.
    """
    walls_mm = contours.points * np.asarray(spacing_xy_mm)
    centres_mm = polygons.centroid(walls_mm)
    if not polygons.contains(walls_mm, centres_mm).all():
        raise PCFlowError(
            "A contour that curves round its own centre has no radii, so a shape model cannot "
            "learn it."
        )
    radii_mm = polygons.to_polar(walls_mm, centres_mm, ANGLE_COUNT)
    sampled_mm = Resampling(np.asarray(phases), ANGLE_COUNT).to_model(radii_mm)
    profile: FloatArray = sampled_mm / sampled_mm.mean()
    return profile


def _turned_places() -> IntArray:
    """(turn, place): the indices that turn a flattened profile to each training angle."""
    places = np.arange(PHASE_COUNT * ANGLE_COUNT).reshape(PROFILE_SHAPE)
    turns = range(0, ANGLE_COUNT, ANGLE_COUNT // _TRAINING_TURNS)
    return np.array([np.roll(places, turn, axis=1).ravel() for turn in turns])


def _principal_components(rows: FloatArray, count: int) -> tuple[FloatArray, FloatArray]:
    """Falling sums of squares, and their (component, place) axes, of centred rows at every turn.

    Turning one vector is far less work than turning every row. scikit-learn's PCA needs the turned
    rows, and takes turns between numpy's threads and scipy's at every step.
    """
    from scipy.sparse.linalg import LinearOperator, eigsh

    places, size = _turned_places(), rows.shape[1]

    def scatter_times(vector: FloatArray) -> FloatArray:
        turned = matmul(vector.ravel()[places], rows.T, rows)
        return np.asarray(np.bincount(places.ravel(), turned.ravel()))

    start = np.random.default_rng(0).uniform(-1, 1, size)
    squares, axes = eigsh(LinearOperator((size, size), scatter_times, dtype=float), count, v0=start)
    order = np.argsort(-squares)
    return squares[order], axes.T[order]


def _periodic_interpolation(known: FloatArray, wanted: FloatArray) -> FloatArray:
    """The (wanted, known) matrix that interpolates linearly round a cycle of length 1."""
    order = np.argsort(known % 1)
    knots = np.append(known[order] % 1, known[order[0]] % 1 + 1)
    position = np.interp((wanted - knots[0]) % 1 + knots[0], knots, np.arange(len(knots)))
    before, share = position.astype(int), position % 1
    matrix = np.zeros((len(wanted), len(known)))
    rows = np.arange(len(wanted))
    matrix[rows, order[before % len(known)]] += 1 - share
    matrix[rows, order[(before + 1) % len(known)]] += share
    return matrix


def check_component_count(count: int) -> None:
    """Refuse a number of components that no model can have."""
    if not 1 <= count <= MAX_COMPONENT_COUNT:
        raise PCFlowError(f"A shape model has 1 to {MAX_COMPONENT_COUNT} components, not {count}.")
