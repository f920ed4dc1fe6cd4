import pytest
from hypothesis import HealthCheck, settings

from Testing import shared_data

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
