"""DICOM flow scans: files become frames, frames stacks, and paired stacks scans."""
