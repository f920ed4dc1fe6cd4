"""Small studies of one vessel, which a batch finds with no clicks."""

import csv
from dataclasses import replace
from functools import cache

import pcflow
from pcflow.simulation.dicom import dicom_datasets, write_datasets
from Testing.reading.exports import small_scan

NAMED, ANONYMOUS = ("Quixley^Zoë", "19470305"), ("Anonymous", "")
CENTRE = 24, 17


@cache
def datasets(patient, series=3, seed=0, person=ANONYMOUS, description=""):
    who = pcflow.Identity(
        patient_id=patient,
        patient_name=person[0],
        birth_date=person[1],
        study_date="20240131",
        description=description,
    )
    return dicom_datasets(replace(small_scan(seed, frames=20), identity=who), series_number=series)


def write_study(folder, patient="P1", series=3, seed=0, **who):
    """Returns the files: 20 each of magnitude, complex difference and velocity."""
    return sorted(write_datasets(datasets(patient, series, seed, **who), folder))


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def statuses(out):
    return {row["study"]: row["status"] for row in summary(out)}


def row_of(out, study):
    (row,) = (row for row in summary(out) if row["study"] == study)
    return row
