"""Small studies of one vessel, which a batch finds with no clicks."""

import csv
from dataclasses import replace
from functools import cache

import pcflow
from pcflow.simulation.dicom import dicom_datasets, write_datasets
from Testing.reading.exports import small_scan

NAME, BIRTH_DATE = "Quixley^Zoë", "19470305"
CENTRE = 24, 17


@cache
def datasets(patient, series=3, seed=0):
    who = pcflow.Identity(
        patient_id=patient, patient_name=NAME, birth_date=BIRTH_DATE, study_date="20240131"
    )
    return dicom_datasets(replace(small_scan(seed, frames=20), identity=who), series_number=series)


def write_study(folder, patient="P1", series=3, seed=0):
    """Returns the files: 20 each of magnitude, complex difference and velocity."""
    return sorted(write_datasets(datasets(patient, series, seed), folder))


def summary(out):
    with (out / "summary.csv").open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def statuses(out):
    return {row["study"]: row["status"] for row in summary(out)}


def row_of(out, study):
    (row,) = (row for row in summary(out) if row["study"] == study)
    return row
