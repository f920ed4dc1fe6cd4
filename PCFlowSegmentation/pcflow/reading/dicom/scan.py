"""One DICOM flow scan: the checks on its stacks, and their reading into a `Scan`."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mode

import numpy as np

from pcflow.reading.beats import Beat
from pcflow.reading.dicom import directions, roles, timing
from pcflow.reading.dicom.content import Unit, agreed_venc
from pcflow.reading.dicom.frames import ENHANCED_MR_IMAGE, MR_IMAGE, Frame
from pcflow.reading.dicom.images import Images, scale_of
from pcflow.reading.dicom.stacks import IncompleteError, Stack
from pcflow.reading.entry import title
from pcflow.reading.facts import Facts, MissingFactError
from pcflow.reading.limits import check_size
from pcflow.reading.sources import Opener
from pcflow.values import FloatArray, PCFlowError, QualityWarning, Scan, SourceImage, WarningCode
from pcflow.values.placement import as_vector


@dataclass(frozen=True, eq=False)
class DicomScan:
    """One or three velocity stacks, through-plane first, and the magnitudes that may be theirs."""

    components: tuple[Stack, ...]
    magnitudes: tuple[Stack, ...]

    @property
    def velocity(self) -> Stack:
        return self.components[0]

    @property
    def title(self) -> str:
        return title(self.velocity.details.identity)

    @property
    def venc_cm_s(self) -> float | None:
        return _header_venc(self.velocity)

    def check_headers(self) -> None:
        """Raise what `read` would with no facts stated, as far as headers can tell."""
        scan = self
        if self.velocity.holds_both:
            self._check_files()
            one_half = replace(self.velocity, frames=self.velocity.frames[::2])
            scan = DicomScan((one_half,), (one_half,))
        elif twins := self._twin_magnitudes():
            scan = replace(self, magnitudes=(Stack(tuple(first for first, _ in twins)),))
        scan._plan(Facts())

    def read(self, facts: Facts) -> Scan:
        if facts.magnitude_file is not None:
            raise PCFlowError(
                f"{self.title} is DICOM, but --magnitude (magnitude_file=) is for NIfTI and NRRD. "
                "Give the folder that holds both the magnitude and the phase."
            )
        with Opener() as opener:
            images = Images(opener)
            scan = self._sorted(images, facts)
            magnitude_stack, beat, vencs_cm_s = scan._plan(facts)
            magnitude = images.magnitude(_frames(magnitude_stack, beat))
            components = [
                images.velocity(_frames(stack, beat), magnitude, venc_cm_s, facts)
                for stack, venc_cm_s in zip(scan.components, vencs_cm_s, strict=True)
            ]
        sign, direction_doubts = scan._flow_sign()
        velocity, vectors = components[0], None
        if len(components) == 3:
            matrix = directions.to_image_axes(scan.components, sign).astype(np.float32)
            vectors = _handed_over(np.stack(components, axis=-1) @ matrix.T)
            velocity = vectors[..., 2].copy()
        plane, details = mode(frame.plane for frame in scan.velocity.frames), scan.velocity.details
        placement = plane.placement(details.thickness_mm)
        doubts = [*scan._scale_doubts(facts), *direction_doubts]
        return Scan(
            magnitude=_handed_over(magnitude),
            velocity=_handed_over(velocity),
            vectors=vectors,
            spacing_mm=(plane.spacing_mm[0], plane.spacing_mm[1]),
            resolution_mm=details.resolution_mm,
            times_ms=beat.times_ms,
            rr_ms=beat.rr_ms,
            venc_cm_s=vencs_cm_s[0],
            placement=placement,
            identity=replace(
                details.identity,
                magnitude_images=tuple(map(_source, _frames(magnitude_stack, beat))),
                velocity_images=tuple(map(_source, _frames(scan.velocity, beat))),
            ),
            positive_direction=as_vector(sign * placement.normal + 0.0, "The slice normal"),
            sign_confirmed=scan.velocity.encoding.sign_confirmed,
            stated=facts.given(),
            warnings=tuple(QualityWarning(WarningCode.UNCONFIRMED_SCALE, d) for d in doubts),
        )

    def _sorted(self, images: Images, facts: Facts) -> "DicomScan":
        """The scan with the roles that its headers leave open settled by the pixels."""
        if self.velocity.holds_both:
            self._check_files()
            velocity, magnitude = roles.split_by_sign(self.velocity, images, self.title)
            return DicomScan((velocity,), (magnitude,))
        if facts.magnitude_series is None and (twins := self._twin_magnitudes()):
            self._check_files()
            if anatomy := roles.anatomy_among(twins, self.velocity, images):
                return replace(self, magnitudes=(anatomy,))
        return self

    def _twin_magnitudes(self) -> list[tuple[Frame, Frame]]:
        return roles.twin_magnitudes(self.magnitudes, self.velocity)

    def _plan(self, facts: Facts) -> tuple[Stack, Beat, list[float]]:
        """The magnitude, the beat and each component's VENC. Faults come before questions."""
        self._check_files()
        self._flow_sign()
        self._check_frames()
        magnitude = self._magnitude(facts)
        for other in (*self.components[1:], magnitude):
            self._check_same_frames(other)
        vencs_cm_s = [self._venc_cm_s(stack, facts) for stack in self.components]
        for stack in self.components:
            self._check_scales(stack, magnitude, facts)
        return magnitude, timing.find_beat(self.velocity, facts, self.title), vencs_cm_s

    def _check_files(self) -> None:
        velocity = self.velocity
        if velocity.slice_count > 1:
            raise PCFlowError(
                f"{self.title} has {velocity.slice_count} slices ({velocity.first}): a multi-slice "
                "or 4D flow scan. Flow is measured in one 2D slice; choose such a scan."
            )
        for frame in (frame for stack in self.components for frame in stack.frames):
            if frame.is_lossy:
                raise PCFlowError(
                    f"{frame.file} went through lossy compression, which changes velocities. "
                    "Export the phase images uncompressed or lossless."
                )
            if frame.problem:
                raise PCFlowError(frame.problem)
        check_size(len(velocity.frames), *velocity.first.plane.shape, self.title)

    def _check_frames(self) -> None:
        no_magnitude = (
            f"{self.title} has no magnitude series of its own, in the same plane at the same "
            f"times as {self.velocity.first}. Export the magnitude too, and give the folder that "
            "holds both. A complex difference (MAG, M_PCA) is not the magnitude."
        )
        try:
            timing.check_complete(self.velocity, self.title)
        except IncompleteError as error:
            raise error if self.magnitudes else IncompleteError(f"{error} {no_magnitude}") from None
        if not self.magnitudes:
            raise IncompleteError(no_magnitude)

    def _magnitude(self, facts: Facts) -> Stack:
        choices = [s for s in self.magnitudes if facts.magnitude_series in (None, s.number)]
        if len(choices) == 1:
            return choices[0]
        listed = " or ".join(f"series {stack.number} ({stack.first})" for stack in self.magnitudes)
        if not choices:
            raise PCFlowError(
                f"Series {facts.magnitude_series} is not the magnitude of {self.title}. "
                f"That is {listed}."
            )
        cause = f"The pairing is ambiguous: the magnitude of {self.title} could be {listed}."
        if len({stack.number for stack in choices} - {None}) < len(choices):
            raise PCFlowError(f"{cause} Move the series that does not belong out of the folder.")
        raise MissingFactError(cause, "magnitude_series")

    def _check_same_frames(self, other: Stack) -> None:
        velocity = self.velocity
        if problem := next((frame.problem for frame in other.frames if frame.problem), None):
            raise PCFlowError(problem)
        part = "another component" if other in self.components else "magnitude"
        for lacking, absent in ((part, other.lacks(velocity)), ("velocity", velocity.lacks(other))):
            if absent:
                raise IncompleteError(
                    f"{self.title} is missing a frame: there is no {lacking} image at "
                    f"{absent[0].trigger_ms or 0:g} ms to go with {absent[0]}. "
                    "Export the whole scan again."
                )
        if len(other.frames) != len(velocity.frames):
            timing.check_not_doubled(max(other, velocity, key=lambda s: len(s.frames)), self.title)
            raise IncompleteError(
                f"{self.title} has {len(velocity.frames)} frames but its {part} has "
                f"{len(other.frames)} ({other.first}). Export the whole scan again."
            )

    def _venc_cm_s(self, stack: Stack, facts: Facts) -> float:
        stated, own = facts.venc_cm_s, _header_venc(stack)
        # The stated VENC is the through-plane one; other components may have their own.
        venc_cm_s = (stated or own) if stack is self.velocity else (own or stated)
        if venc_cm_s is None:
            vencs = [frame.content.encoding.venc_cm_s for frame in stack.frames]
            odd = stack.frames[vencs.index(min(vencs, key=vencs.count))]
            cause = f"{self.title} records no VENC, or several that disagree ({odd})."
            raise MissingFactError(cause, "venc_cm_s")
        return venc_cm_s

    def _check_scales(self, stack: Stack, magnitude: Stack, facts: Facts) -> None:
        scale = scale_of(stack.first, facts)
        unit = scale.unit
        for frame in stack.frames:
            own = scale_of(frame, facts)
            if own.unit is not unit or (unit is Unit.VENC_TIMES_MAGNITUDE and own != scale):
                raise _stored_differently(stack.first, frame)
        for part in (stack, magnitude):
            for frame in part.frames:
                if frame.is_signed != part.first.is_signed:
                    raise _stored_differently(part.first, frame)
        if unit is Unit.VENC_TIMES_MAGNITUDE and any(f.is_lossy for f in magnitude.frames):
            raise PCFlowError(
                f"The velocity of {self.title} depends on its magnitude, which went through lossy "
                f"compression ({magnitude.first}). Export it uncompressed or lossless."
            )

    def _flow_sign(self) -> tuple[float, tuple[str, ...]]:
        if len(self.components) == 3:
            return math.copysign(1, directions.alignment(self.velocity)), ()
        return directions.through_plane_sign(self.velocity, self.title)

    def _scale_doubts(self, facts: Facts) -> list[str]:
        doubts = [doubt for stack in self.components for doubt in stack.encoding.doubts]
        if facts.cm_s_per_unit is not None:
            doubts = []
            if self.velocity.encoding.scale is not None:
                doubts.append(
                    "The stated scale replaced the one in the files: check that it should."
                )
        if facts.venc_cm_s and self.venc_cm_s and not agreed_venc(facts.venc_cm_s, self.venc_cm_s):
            doubts.append(
                f"The stated VENC of {facts.venc_cm_s:g} cm/s replaced the {self.venc_cm_s:g} cm/s "
                "in the files: check that it should."
            )
        return list(dict.fromkeys(doubts))


def _header_venc(stack: Stack) -> float | None:
    vencs = Counter(frame.content.encoding.venc_cm_s for frame in stack.frames)
    return agreed_venc(*(venc for venc, _ in vencs.most_common()))


def _stored_differently(one: Frame, other: Frame) -> PCFlowError:
    return PCFlowError(
        f"{one} and {other} store their values in different ways, though they are frames of one "
        "cine. Export it again."
    )


def _frames(stack: Stack, beat: Beat) -> Sequence[Frame]:
    return [stack.frames[index] for index in beat.frames]


def _source(frame: Frame) -> SourceImage:
    if frame.index_in_file is None:
        return SourceImage(frame.series.uid, MR_IMAGE, frame.uid)
    return SourceImage(frame.series.uid, ENHANCED_MR_IMAGE, frame.uid, frame.index_in_file + 1)


def _handed_over(images: FloatArray) -> FloatArray:
    """`Scan` keeps a read-only array instead of copying it."""
    images.flags.writeable = False
    return images
