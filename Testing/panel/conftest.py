import pytest

from pcflow.simulation.dicom import write_dicom
from Testing.host.fixtures import desktop, mrml_scene  # noqa: F401


@pytest.fixture(scope="session")
def dicom_folder(tmp_path_factory):
    from Testing.scene import cases

    folder = tmp_path_factory.mktemp("oblique")
    write_dicom(cases.scan(patient_name="Zzyzx^Quorra"), folder)
    return folder


@pytest.fixture
def user(desktop):  # noqa: F811
    from Testing.panel.user import User

    return User(desktop)


@pytest.fixture
def reader(user, dicom_folder):
    """A user who has opened the oblique scan and clicked the ascending aorta."""
    user.open_folder(dicom_folder)
    user.mark("AAo")
    return user
