"""A DICOM measurement report (TID 1500) that references the scans' own images."""

import io
from collections.abc import Iterator, Mapping, Sequence

import highdicom as hd
import numpy as np
from pydicom import DataElement, Dataset
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.sr.coding import Code
from pydicom.uid import generate_uid

from pcflow._version import __version__
from pcflow.outputs import sr_codes as codes
from pcflow.outputs.formats import Record
from pcflow.outputs.result_files import NOTICE, results_record
from pcflow.pipeline import Result
from pcflow.pipeline.study import Study, as_study
from pcflow.values import Contours, Identity, PCFlowError, SourceImage
from pcflow.values.anatomy import usual_name

COPIED = {
    "PatientID": "patient_id",
    "PatientName": "patient_name",
    "PatientBirthDate": "birth_date",
    "PatientSex": "sex",
    "AccessionNumber": "accession_number",
    "StudyID": "study_id",
    "StudyDate": "study_date",
    "StudyTime": "study_time",
}
SERIES_NUMBER = 9900
DEVICE_UID = "2.25.2665163036720635460290912654565675384"

Group = (
    hd.sr.MeasurementsAndQualitativeEvaluations
    | hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations
)


def structured_report_bytes(analysis: Result | Study) -> bytes:
    """A group for the study, one for each vessel, and one for each contour on its image.

    Like every DICOM object of the study, it carries the patient's name and birth date: an archive
    files it by them.
    """
    study = as_study(analysis)
    identities = [result.scan.identity for result in study.results]
    if not all(identity.velocity_images and identity.study_uid for identity in identities):
        raise PCFlowError(
            "A structured report refers to DICOM images, and this scan did not come with any. "
            "Load the scan from its DICOM files, or save without the structured report."
        )
    record = results_record(study)
    summaries: list[Group] = [_study_group(study)]
    frames: list[Group] = []
    for name, vessel in study.vessels.items():
        numbers, identity = record["vessels"][name], identities[vessel.scan]
        tracking = hd.sr.TrackingIdentifier(hd.UID(), name)
        warnings = [w.message for w in study.warnings if w.vessel == name]
        summaries.append(_vessel_group(tracking, numbers, identity, warnings))
        frames += _frame_groups(tracking, numbers, vessel.contours, identity.velocity_images)

    observer = hd.sr.ObserverContext(
        hd.sr.CodedConcept("121007", "DCM", "Device"),
        hd.sr.DeviceObserverIdentifyingAttributes(DEVICE_UID, name="PCFlow"),
    )
    content = hd.sr.MeasurementReport(
        observation_context=hd.sr.ObservationContext(observer_device_context=observer),
        procedure_reported=codes.MRI,
        imaging_measurements=summaries,
    )
    report = hd.sr.ComprehensiveSR(
        evidence=_evidence(identities),
        content=content,
        series_instance_uid=generate_uid(prefix=None),
        series_number=SERIES_NUMBER,
        sop_instance_uid=generate_uid(prefix=None),
        instance_number=1,
        manufacturer="PCFlow",
        software_versions=__version__,
        series_description="PCFlow flow (research use)",
        coding_schemes=[
            hd.coding_schemes.CodingSchemeIdentificationItem(codes.PRIVATE_SCHEME, "PCFlow")
        ],
        is_complete=not study.failures,
    )
    report.SpecificCharacterSet = "ISO_IR 192"  # not an argument in the highdicom of Slicer 5.12
    # The frames refer to no new image, and join now because the constructor's copying and
    # searching of them would double the time.
    report.ContentSequence[-1].ContentSequence.extend(group[0] for group in frames)
    # Copied afterwards and unchecked, to match the images even where an anonymiser broke the
    # rules. The libraries' checks would also quote the name or birth date in a logged warning.
    for keyword, field in COPIED.items():
        value = getattr(study.identity, field)
        report.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE))
    stream = io.BytesIO()
    report.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def _study_group(study: Study) -> Group:
    measurements = []
    for key, quantity in study.quantities.items():
        measurement = _measurement(codes.STUDY[key], quantity.value)
        _append(measurement, [_text(codes.EQUATION, quantity.formula, "INFERRED FROM")])
        measurements.append(measurement)
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=hd.sr.TrackingIdentifier(hd.UID(), "Study"),
        finding_type=codes.FLOW_QUANTIFICATION,
        measurements=measurements or None,
    )
    notes = [NOTICE, *(str(w) for w in study.warnings if w.vessel not in study.vessels)]
    _append(group, [_text(codes.COMMENT, note) for note in notes])
    return group


def _vessel_group(
    tracking: hd.sr.TrackingIdentifier, numbers: Record, identity: Identity, warnings: Sequence[str]
) -> Group:
    site = codes.SITES.get(usual_name(numbers["name"]) or "")
    group = hd.sr.MeasurementsAndQualitativeEvaluations(
        tracking_identifier=tracking,
        finding_type=codes.FLOW_QUANTIFICATION,
        finding_sites=None if site is None else [hd.sr.FindingSite(site)],
        measurements=[
            _measurement(concept, numbers[key])
            for key, concept in codes.VESSEL.items()
            if numbers[key] is not None
        ],
        source_images=[
            hd.sr.SourceImageForMeasurementGroup(image.sop_class_uid, uid, frames or None)
            for uid, (image, frames) in _instances(identity).items()
        ],
    )
    _append(group, [_text(codes.COMMENT, warning) for warning in warnings])
    return group


def _frame_groups(
    tracking: hd.sr.TrackingIdentifier,
    numbers: Record,
    contours: Contours,
    images: Sequence[SourceImage],
) -> Iterator[Group]:
    for frame, (wall, image) in enumerate(zip(contours.points, images, strict=True)):
        source = hd.sr.SourceImageForRegion(
            image.sop_class_uid,
            image.sop_instance_uid,
            None if image.frame_number is None else [image.frame_number],
        )
        # DICOM counts from the first pixel's corner, and closes a polyline by repeating a point.
        closed = np.vstack([wall, wall[:1]]) + 0.5
        yield hd.sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            tracking_identifier=tracking,
            finding_type=codes.LUMEN,
            referenced_region=hd.sr.ImageRegion(hd.sr.GraphicTypeValues.POLYLINE, closed, source),
            measurements=[
                _measurement(concept, numbers[key][frame]) for key, concept in codes.FRAME.items()
            ],
        )


def _measurement(concept: codes.Concept, value: float) -> hd.sr.Measurement:
    unit = Code(concept.unit, "UCUM", "no units" if concept.unit == "1" else concept.unit)
    measurement = hd.sr.Measurement(concept.name, float(value), unit, derivation=concept.derivation)
    if concept.direction is not None:
        modifier = hd.sr.CodeContentItem(
            codes.DIRECTION_OF_FLOW, concept.direction, "HAS CONCEPT MOD"
        )
        _append(measurement, [modifier])
    return measurement


def _text(name: Code, text: str, relationship: str = "CONTAINS") -> hd.sr.ContentItem:
    return hd.sr.TextContentItem(name, text, relationship)


def _append(template: hd.sr.ContentSequence, items: Sequence[hd.sr.ContentItem]) -> None:
    """Add rows of the template that highdicom's constructor has no argument for."""
    template[0].ContentSequence = [*template[0].get("ContentSequence", []), *items]


def _instances(identity: Identity) -> Mapping[str, tuple[SourceImage, list[int]]]:
    """By instance UID, each file behind a scan, and the frames used of a multi-frame one."""
    instances: dict[str, tuple[SourceImage, list[int]]] = {}
    for image in (*identity.velocity_images, *identity.magnitude_images):
        _, frames = instances.setdefault(image.sop_instance_uid, (image, []))
        if image.frame_number is not None:
            frames.append(image.frame_number)
    return instances


def _evidence(identities: Sequence[Identity]) -> list[Dataset]:
    """The headers that highdicom would read from the images, which need not be at hand."""
    evidence = {}
    for identity in identities:
        for uid, (image, _) in _instances(identity).items():
            header = evidence[uid] = Dataset()
            header.StudyInstanceUID = identity.study_uid
            header.SeriesInstanceUID = image.series_uid
            header.SOPClassUID = image.sop_class_uid
            header.SOPInstanceUID = uid
    headers = list(evidence.values())
    for keyword in COPIED:
        setattr(headers[0], keyword, None)
    return headers
