import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from Testing import shared_data

# Hypothesis also draws numbers that it finds in the modules imported so far, which would make the
# examples depend on the order of the tests. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data_folder():
    folder = shared_data.data_folder()
    if folder is None:
        pytest.skip(f"needs the public data: set {shared_data.VARIABLE} to its folder")
    return folder


@pytest.fixture(scope="session")
def real_cine(data_folder):
    return shared_data.real_cine()
