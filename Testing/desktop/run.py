"""For Slicer's --python-script: `run.py MODULE.FUNCTION`, from this folder, in an empty folder."""

import faulthandler
import importlib
import os
import sys
import tempfile
import traceback
from pathlib import Path

# Slicer goes on running after an exception, so every way out is an exit.
code = 1
try:
    faulthandler.enable(2)
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parents[2]))
    from Testing.desktop import driver

    module, _, function = sys.argv[1].rpartition(".")
    check = getattr(importlib.import_module(f"Testing.desktop.{module}"), function)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        driver.start()
        try:
            check(Path(folder))
            assert not driver.complaints(), "\n".join(driver.complaints())
        finally:
            driver.keep_screenshot(function)
    code = 0
except BaseException:
    os.write(2, traceback.format_exc().encode())
sys.exit(code)
