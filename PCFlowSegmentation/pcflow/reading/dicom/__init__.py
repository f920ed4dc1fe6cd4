"""DICOM flow scans: files become frames, frames stacks, and paired stacks scans."""

from pcflow.reading.dicom.survey import find_dicom

__all__ = ["find_dicom"]
