"""From one file's header to a record of each image in it that could be part of a flow scan."""

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from typing import NamedTuple

from pcflow.reading.dicom.content import Content, Role
from pcflow.reading.dicom.header import FileHeader, Header, MalformedError, read_header
from pcflow.reading.dicom.pixels import is_lossy, pixel_problem
from pcflow.reading.dicom.plane import Plane, acquired_resolution_mm, read_plane
from pcflow.reading.dicom.tags import TAGS
from pcflow.reading.dicom.vendors import standard, vendor_of
from pcflow.reading.sources import Opener, SourceFile
from pcflow.values import Identity, PCFlowError
from pcflow.values.scan import RR_RANGE_MS

MR_IMAGE = "1.2.840.10008.5.1.4.1.1.4"
ENHANCED_MR_IMAGE = "1.2.840.10008.5.1.4.1.1.4.1"

_DICOM_ENDINGS = (".dcm", ".ima", ".dicom")
_DIRECTORY = "1.2.840.10008.1.3.10"
_NOT_SLICES = {"SCREEN SAVE", "SCREENSHOT", "CSA REPORT", "PROJECTION IMAGE"}
_TILED = {"MOSAIC", "VFRAME"}
_TIME_GROUPS = ("CardiacSynchronizationSequence", "FrameContentSequence")
_OTHER_GROUPS = (
    "MRFOVGeometrySequence",
    "MRImageFrameTypeSequence",
    "MRVelocityEncodingSequence",
    "PixelMeasuresSequence",
    "PixelValueTransformationSequence",
    "PlaneOrientationSequence",
    "PlanePositionSequence",
)


class Series(NamedTuple):
    """`study` holds the patient too: images whose `study` differs never meet in one scan."""

    study: tuple[str, ...]
    uid: str
    number: int | None


class Details(NamedTuple):
    """What only the velocity images are asked."""

    identity: Identity
    thickness_mm: float | None
    resolution_mm: tuple[float, float] | None
    rough_rr_ms: float | None
    frames_per_beat: int | None


class Frame(NamedTuple):
    """One image. `index_in_file` is None in a classic file; `clock_s` is the time of day."""

    file: SourceFile
    index_in_file: int | None
    uid: str
    series: Series
    description: str
    series_time: str
    acquisition_number: int | None
    instance_number: int
    clock_s: float | None
    trigger_ms: float | None
    nominal_rr_ms: float | None
    plane: Plane
    rescale: tuple[float, float]
    is_signed: bool
    content: Content
    details: Details | None
    is_lossy: bool
    problem: str | None

    def __str__(self) -> str:
        return (
            str(self.file)
            if self.index_in_file is None
            else f"{self.file} (image {self.index_in_file + 1})"
        )


def open_header(file: SourceFile, opener: Opener) -> FileHeader | None:
    """None if it is plainly no MR image. A file that only its name makes DICOM is an error."""
    with opener.open(file) as stream:
        found = read_header(stream, _may_be_mr)
        if found is None and str(file).lower().endswith(_DICOM_ENDINGS):
            stream.seek(0)
            if stream.read(132)[128:] != b"DICM":
                raise unusable(file, "is not a DICOM file" if file.size else "is empty")
    return None if found is None else found[0]


def read_frames(header: FileHeader, file: SourceFile) -> list[Frame]:
    """The file's images that could be part of a flow scan."""
    if not (_is_mr_slice(header) if header.is_whole else _may_be_mr(header)):
        return []
    if not header.is_whole:
        raise unusable(file, "is damaged or cut short (truncated)")
    try:
        return list(_frames(header, file))
    except MalformedError as error:
        raise unusable(file, "has a damaged header") from error
    except PCFlowError as error:
        raise unusable(file, str(error)) from error


def unusable(file: SourceFile, phrase: str) -> PCFlowError:
    return PCFlowError(f"{file} {phrase}. Copy or export it again.")


def _is_mr_slice(header: Header) -> bool:
    """False for directories, reports, presentation states, screenshots and colour images."""
    return (
        _sop_class(header) in (MR_IMAGE, ENHANCED_MR_IMAGE)
        and header.integer("SamplesPerPixel") != 3
        and header.text("PhotometricInterpretation") != "PALETTE COLOR"
        and _NOT_SLICES.isdisjoint(header.codes("ImageType"))
    )


def _may_be_mr(start: Header) -> bool:
    """Whether the start of a header leaves that open."""
    known_class = _sop_class(start) if start.text("SOPInstanceUID") else MR_IMAGE
    return start.text("MediaStorageSOPClassUID") != _DIRECTORY and known_class.startswith(MR_IMAGE)


def _sop_class(header: Header) -> str:
    return header.text("SOPClassUID") or header.text("MediaStorageSOPClassUID")


def _frames(header: FileHeader, file: SourceFile) -> Iterator[Frame]:
    """The error is a phrase about the file, such as "has no usable PixelSpacing"."""
    _, describe = vendor_of(header.text("Manufacturer"))
    problem = pixel_problem(header, file)
    if not _TILED.isdisjoint(header.codes("ImageType")):
        problem = f"{file} is a mosaic of tiled images. Export it as separate images."
    frame_of_file = partial(
        Frame,
        file=file,
        uid=header.text("SOPInstanceUID"),
        series=read_series(header),
        description=header.text("SeriesDescription"),
        series_time=header.text("SeriesTime"),
        acquisition_number=header.integer("AcquisitionNumber"),
        instance_number=header.integer("InstanceNumber") or 0,
        is_signed=standard.is_signed(header),
        is_lossy=is_lossy(header),
        problem=problem,
    )
    identity = described = None
    for index, image, times in _images(header):
        if image is not described:
            described, plane = image, read_plane(image)
            content = describe(image, plane)
            rescale = standard.rescale(image)
            details = None
            if content is not None and content.role is not Role.MAGNITUDE:
                identity = identity or read_identity(header)
                details = _details(image, plane, content, identity)
        if content is not None:
            yield frame_of_file(
                index_in_file=index,
                clock_s=_clock_s(times, index),
                trigger_ms=_trigger_ms(times, index),
                nominal_rr_ms=_nominal_rr_ms(times) if details else None,
                plane=plane,
                rescale=rescale,
                content=content,
                details=details,
            )


def _images(header: Header) -> Iterator[tuple[int | None, Header, Header]]:
    """Each image's index, its header, and the header that holds its times.

    An enhanced frame's headers read as flat, and fall back on the file's. Neighbours that differ
    only in time are given the same header, so that it is interpreted once.
    """
    if _sop_class(header) == MR_IMAGE:
        if (header.integer("NumberOfFrames") or 1) != 1:
            raise PCFlowError("holds several frames with no header for each")
        yield None, header, header
        return
    shared = header.item("SharedFunctionalGroupsSequence")
    shared_image = _flatten(shared, _OTHER_GROUPS, header)
    shared_times = _flatten(shared, _TIME_GROUPS, shared_image)
    frames = header.items("PerFrameFunctionalGroupsSequence")
    if len(frames) != (claimed := header.integer("NumberOfFrames")):
        raise PCFlowError(f"claims {claimed} frames but describes {len(frames)}")
    time_tags = {TAGS[name][0] for name in _TIME_GROUPS}
    previous = None
    for index, frame in enumerate(frames):
        timeless = {tag: value for tag, value in frame.elements.items() if tag not in time_tags}
        if timeless != previous:
            previous, image = timeless, _flatten(frame, _OTHER_GROUPS, shared_image)
        yield index, image, _flatten(frame, _TIME_GROUPS, shared_times)


def _flatten(groups: Header, names: tuple[str, ...], fallback: Header) -> Header:
    flat = Header(fallback.order, fallback)
    flat.elements.update(groups.elements)
    for name in names:
        for item in groups.items(name)[:1]:
            flat.elements.update(item.elements)
    return flat


def read_series(header: Header) -> Series:
    patient = header.text("PatientID"), header.words("PatientName").rstrip("^")
    study = (*patient, header.text("PatientBirthDate"), header.text("StudyInstanceUID"))
    return Series(study, header.text("SeriesInstanceUID"), header.integer("SeriesNumber"))


def read_identity(header: Header) -> Identity:
    height, weight_kg = header.number("PatientSize") or 0, header.number("PatientWeight") or 0
    height_cm = height * 100 if height < 3 else height  # metres by the standard, but typed by hand
    return Identity(
        patient_id=header.words("PatientID"),
        patient_name=header.words("PatientName"),
        birth_date=header.text("PatientBirthDate"),
        sex=header.text("PatientSex"),
        height_cm=round(height_cm, 3) if 20 <= height_cm <= 280 else None,
        weight_kg=weight_kg if 0 < weight_kg < 700 else None,
        study_uid=header.text("StudyInstanceUID"),
        study_date=header.text("StudyDate"),
        study_time=header.text("StudyTime"),
        study_id=header.words("StudyID"),
        accession_number=header.words("AccessionNumber"),
        series_uid=header.text("SeriesInstanceUID"),
        series_number=header.integer("SeriesNumber"),
        description=header.words("SeriesDescription"),
        vendor=vendor_of(header.text("Manufacturer"))[0],
    )


def _details(image: Header, plane: Plane, content: Content, identity: Identity) -> Details:
    heart_rate_bpm = image.number("HeartRate")
    return Details(
        identity,
        image.number("SliceThickness"),
        acquired_resolution_mm(image, plane),
        # A whole number of beats a minute, or an interval typed in before the scan.
        _first_rr(
            60_000 / heart_rate_bpm if heart_rate_bpm else None,
            image.number("CardiacRRIntervalSpecified"),
        ),
        image.integer("CardiacNumberOfImages") or content.frames_per_beat,
    )


def _nominal_rr_ms(image: Header) -> float | None:
    return _first_rr(image.number("RRIntervalTimeNominal"), image.number("NominalInterval"))


def _first_rr(*intervals_ms: float | None) -> float | None:
    low, high = RR_RANGE_MS
    return next((rr_ms for rr_ms in intervals_ms if rr_ms and low <= rr_ms <= high), None)


def _trigger_ms(image: Header, index: int | None) -> float | None:
    if index is not None and (delay := image.number("NominalCardiacTriggerDelayTime")) is not None:
        return delay
    return image.number("TriggerTime")


def _clock_s(image: Header, index: int | None) -> float | None:
    if index is None:
        return _seconds(image.text("AcquisitionTime") or image.text("AcquisitionDateTime")[8:])
    return _seconds(
        (image.text("FrameAcquisitionDateTime") or image.text("AcquisitionDateTime"))[8:]
    )


@lru_cache(maxsize=256)
def _seconds(time: str) -> float | None:
    match = re.match(r"(\d\d):?(\d\d):?(\d\d(?:\.\d+)?)", time, re.ASCII)
    return int(match[1]) * 3600 + int(match[2]) * 60 + float(match[3]) if match else None
