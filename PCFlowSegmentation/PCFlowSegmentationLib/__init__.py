"""The panel, the console's logic and the DICOM plugin. `panel` also serves PCFlowFilter."""
