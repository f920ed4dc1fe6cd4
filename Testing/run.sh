#!/usr/bin/env bash
# Installs what the checks need into .venv, then runs ruff, mypy and the tests.
# Arguments go to pytest. PCFLOW_SLICER, a Slicer executable, adds the desktop suite.
set -euo pipefail
cd "$(dirname "$0")/.."

# Qt, off-screen rendering of Slicer's slice views, and the converter that many users' files are from.
system_packages=(libosmesa6 libegl1 libgl1 libxkbcommon0 libdbus-1-3 libfontconfig1 libglib2.0-0
                 libgssapi-krb5-2 libxcursor1 libxrender1 fonts-dejavu-core dcm2niix)
# The desktop suite gets a screen of its own.
[ -z "${PCFLOW_SLICER:-}" ] || system_packages+=(xvfb xauth)
if command -v apt-get >/dev/null && ! dpkg -s "${system_packages[@]}" >/dev/null 2>&1; then
    as_root=$([ "$(id -u)" = 0 ] || echo sudo)
    $as_root apt-get update -qq
    $as_root apt-get install -y -qq --no-install-recommends "${system_packages[@]}"
fi

[ -x .venv/bin/python ] || "${PYTHON:-python3}" -m venv .venv
source .venv/bin/activate
python -m pip install --quiet --no-compile --editable ".[test]"

ruff check .
ruff format --check .
mypy
pytest --numprocesses auto --dist loadfile --quiet "$@"
