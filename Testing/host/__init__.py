"""Runs Slicer modules without the desktop, on Slicer's own C++ libraries and real Qt.

`core` starts the real MRML scene and module logics. The rest stands in for the parts of the desktop
that no package offers, and behaves as the desktop does wherever that has mattered.
"""

import os

os.environ.setdefault("VTK_DEFAULT_OPENGL_WINDOW", "vtkOSOpenGLRenderWindow")
os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
