"""Checks that run inside desktop Slicer, each in one that has just been started.

A check is a function `check_*(folder)` in a file `checks_*.py`. It needs nothing that Slicer does
not bundle. `run.py` runs one; `test_desktop.py` and ctest start Slicer for each.
"""
