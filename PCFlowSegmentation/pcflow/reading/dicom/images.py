"""The pixels of chosen frames, as magnitude or as velocity in cm/s."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pcflow.reading.arrays import MAX_SPEED_IN_VENCS, check_stated_scale
from pcflow.reading.dicom.content import Scale, Unit
from pcflow.reading.dicom.frames import Frame
from pcflow.reading.dicom.pixels import read_pixels
from pcflow.reading.facts import Facts, MissingFactError
from pcflow.reading.sources import Opener, SourceFile
from pcflow.values import FloatArray, PCFlowError


class Images:
    """Reads frames, decoding a file that holds many only once."""

    def __init__(self, opener: Opener) -> None:
        self._opener = opener
        self._enhanced: dict[SourceFile, NDArray[np.integer[Any]]] = {}

    def stored(self, frame: Frame) -> NDArray[np.integer[Any]]:
        values = self._enhanced.get(frame.file)
        if values is None:
            with self._opener.open(frame.file) as stream:
                values = read_pixels(stream, frame.file, frame.uid)
            if frame.index_in_file is not None:
                self._enhanced[frame.file] = values
        if values.shape[1:] != frame.plane.shape or len(values) <= (frame.index_in_file or 0):
            raise PCFlowError(f"{frame.file} has changed since it was found. Load it again.")
        image: NDArray[np.integer[Any]] = values[frame.index_in_file or 0]
        return image

    def magnitude(self, frames: Sequence[Frame]) -> FloatArray:
        return self._mapped(frames, [frame.rescale for frame in frames])

    def velocity(
        self, frames: Sequence[Frame], magnitude: FloatArray, venc_cm_s: float, facts: Facts
    ) -> FloatArray:
        """Each frame is scaled by its own header, unless the user stated a scale."""
        scales = [scale_of(frame, facts) for frame in frames]
        unit = scales[0].unit
        gain = venc_cm_s if unit in (Unit.VENC, Unit.VENC_TIMES_MAGNITUDE) else 1.0
        velocity = self._mapped(frames, [(s.slope * gain, s.intercept * gain) for s in scales])
        if facts.cm_s_per_unit is not None:
            check_stated_scale(velocity, venc_cm_s)
        elif unit is Unit.VENC_TIMES_MAGNITUDE:
            velocity = np.divide(velocity, magnitude, np.zeros_like(velocity), where=magnitude > 0)
            # Rounding in the dimmest pixels can pass the half turn that phase cannot.
            velocity.clip(-venc_cm_s, venc_cm_s, out=velocity)
        else:
            _check_within_venc(velocity, venc_cm_s, unit, frames)
            _check_at_rest(velocity, magnitude, venc_cm_s, scales, frames)
            if unit is Unit.CM_S_UNLESS_WEIGHTED:
                _check_not_weighted(velocity, magnitude, venc_cm_s, frames[0])
        return velocity

    def _mapped(self, frames: Sequence[Frame], maps: list[tuple[float, float]]) -> FloatArray:
        images = np.empty((len(frames), *frames[0].plane.shape), np.float32)
        for image, frame, (slope, intercept) in zip(images, frames, maps, strict=True):
            image[...] = stored = self.stored(frame)
            # Shifting first keeps a zero that is a whole stored value exactly zero.
            if intercept:
                image += intercept / slope
            if slope != 1:
                image *= slope
            if (no_data := frame.content.encoding.no_data) is not None:
                image[stored == no_data] = 0
        return images


def scale_of(frame: Frame, facts: Facts) -> Scale:
    scale = frame.content.encoding.scale
    if problem := frame.content.encoding.problem:
        raise PCFlowError(f"{frame} {problem}. Export it again with its private tags.")
    if scale is not None and scale.unit is Unit.VENC_TIMES_MAGNITUDE:
        if facts.cm_s_per_unit is not None:
            raise PCFlowError(
                f"{frame} is phase multiplied by magnitude, which no one scale describes. "
                "Leave out --scale (cm_s_per_unit=)."
            )
    elif facts.cm_s_per_unit is not None:
        slope, intercept = frame.rescale
        intercept -= facts.zero_value or 0.0
        return Scale(slope * facts.cm_s_per_unit, intercept * facts.cm_s_per_unit, Unit.CM_S)
    if scale is None:
        cause = f"{frame} does not say how its values map to velocity, and that is never guessed."
        raise MissingFactError(cause, "cm_s_per_unit")
    return scale


def _check_within_venc(
    velocity: FloatArray, venc_cm_s: float, unit: Unit, frames: Sequence[Frame]
) -> None:
    """Phase ends at the VENC. Stated speeds may pass it, if the scanner corrected them."""
    speeds = np.maximum(velocity.max(axis=(1, 2)), -velocity.min(axis=(1, 2)))
    if speeds.max() > venc_cm_s * (MAX_SPEED_IN_VENCS if unit is Unit.CM_S else 1.02):
        cause = (
            f"{frames[int(speeds.argmax())]} reaches {speeds.max():.0f} cm/s by its header's "
            f"scale, which cannot be with a VENC of {venc_cm_s:g} cm/s."
        )
        raise PCFlowError(f"{cause} Check the VENC, or export it again with its private tags.")


def _check_at_rest(
    velocity: FloatArray,
    magnitude: FloatArray,
    venc_cm_s: float,
    scales: Sequence[Scale],
    frames: Sequence[Frame],
) -> None:
    """Where a header puts zero in an unusual place, the tissue must bear that out."""
    is_usual = np.array([_has_usual_zero(scale) for scale in scales])
    if is_usual.all():
        return
    brightness = magnitude.mean(axis=0)
    tissue_cm_s = np.median(velocity[:, brightness >= brightness.mean()], axis=1)
    rest_cm_s, share = (np.median(tissue_cm_s[is_usual]), 0.02) if is_usual.any() else (0.0, 0.15)
    is_moving = ~is_usual & (np.abs(tissue_cm_s - rest_cm_s) > share * venc_cm_s)
    if is_moving.any():
        index = int(is_moving.argmax())
        raise PCFlowError(
            f"By the rescale slope and intercept of {frames[index]}, still tissue moves at "
            f"{tissue_cm_s[index]:.0f} cm/s, so they are wrong. Export it again."
        )


def _has_usual_zero(scale: Scale) -> bool:
    """The middle of an unsigned range; or 0, for a speed in signed values."""
    zero = -scale.intercept / scale.slope
    if zero == 0:
        return scale.unit is not Unit.VENC
    return any(abs(zero - 2**bits) <= 1 for bits in range(7, 16))


def _check_not_weighted(
    velocity: FloatArray, magnitude: FloatArray, venc_cm_s: float, frame: Frame
) -> None:
    """Where there is no signal, plain phase swings over its range; weighted, it is no noisier."""
    brightness = magnitude.mean(axis=0)
    noise = np.abs(np.diff(velocity, axis=0)).mean(axis=0)
    dim, bright = np.percentile(brightness, [5, 75])
    least_cm_s = max(0.15 * venc_cm_s, 3 * float(np.median(noise[brightness >= bright])))
    if np.median(noise[brightness <= dim]) < least_cm_s:
        raise MissingFactError(
            f"{frame} has lost the private tag that says whether its phase was multiplied by "
            "magnitude, and the pixels do not rule that out. Export it with its private tags. If "
            "it was not, its unit is 0.1 cm/s.",
            "cm_s_per_unit",
        )
