import argparse
import os
import subprocess
import sys

from pcflow import Identity
from pcflow.cli import analyze, main
from pcflow.cli.options import options_from
from pcflow.simulation.dicom import write_dicom
from Testing.reading.exports import small_scan


def test_info_lists_sound_and_broken_scans_and_names_nobody(tmp_path, capsys):
    write_dicom(small_scan(), tmp_path)
    write_dicom(small_scan(1), tmp_path, series_number=8)[-1].unlink()
    assert main(["info", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert 'Series 3 "Aorte débit_P": 10 frames of 36 x 40, VENC 150 cm/s' in printed
    assert "Cannot be loaded: Series 8" in printed
    assert "Müller" not in printed
    assert "1961" not in printed


def test_info_names_the_files_that_could_not_be_read(tmp_path, capsys):
    write_dicom(small_scan(), tmp_path)
    (tmp_path / "lost.dcm").touch()
    assert main(["info", str(tmp_path)]) == 0
    assert f"could not be read:\n  {tmp_path / 'lost.dcm'} is empty" in capsys.readouterr().out


def test_info_fails_where_there_is_no_scan(tmp_path, capsys):
    assert main(["info", str(tmp_path)]) == 1
    assert "No flow scan was found" in capsys.readouterr().err


def test_flags_become_facts():
    parser = argparse.ArgumentParser()
    analyze.add_arguments(parser)
    arguments = parser.parse_args(
        ["in", "--out", "out", "--series", "7", "--venc", "150", "--beat", "0"]
    )
    assert (arguments.series, options_from(arguments)) == (7, {"venc_cm_s": 150, "beat": 0})


def test_info_prints_to_a_narrow_encoding_and_loads_no_heavy_library(tmp_path):
    write_dicom(small_scan(identity=Identity(description="flow")), tmp_path / "山田")[-1].unlink()
    script = (
        "import sys; from pcflow.cli import main; code = main(sys.argv[1:]); "
        "sys.exit(code or {'pydicom', 'scipy'} & set(sys.modules) or 0)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "info", tmp_path],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stderr) == (0, "")
    assert "??" in done.stdout
