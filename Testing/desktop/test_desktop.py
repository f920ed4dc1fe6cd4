import os

import pytest

from Testing.desktop import launching


@pytest.mark.skipif(
    not os.environ.get(launching.VARIABLE),
    reason=f"needs desktop Slicer: set {launching.VARIABLE} to its executable",
)
@pytest.mark.parametrize("name", launching.checks())
def test_on_the_desktop(name):
    ran = launching.run(name)
    assert ran.returncode == 0, ran.stdout
