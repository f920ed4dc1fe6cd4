"""The panel, the console's logic, the DICOM plugin, and what both modules need of the desktop."""
