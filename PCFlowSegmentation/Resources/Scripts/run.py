"""Runs a pcflow command in Slicer without its window:

    Slicer --no-splash --no-main-window --python-script run.py analyze SCAN --out DIR

`run.py help` lists the commands. Also: --save-scene FILE.mrb, and --no-install.
"""

import sys
import traceback
from pathlib import Path

# Slicer goes on running after an exception, so every way out is an exit.
try:
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[2]))
    from pcflow.scene.headless import main

    code = main(sys.argv[1:])
except KeyboardInterrupt:
    code = 130
except Exception:
    traceback.print_exc()
    code = 1
sys.exit(code)
