"""Runs Slicer modules without the desktop, on Slicer's own C++ libraries and real Qt.

`core` starts the real MRML scene and module logics. `pythonqt`, `views` and `desktop` stand in
for the parts of the desktop that no package offers; docs/slicer.md lists them.
"""

import os

os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
