import io
import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import pydicom
import pytest

from pcflow import PCFlowError, find, load
from pcflow.reading import MissingFactError
from pcflow.reading.dicom.header import dictionary, read_header
from Testing.reading import exports
from Testing.reading.exports import assert_same_flow, datasets, saved, small_scan


def test_files_a_dicomdir_and_one_enhanced_file_are_paths(tmp_path):
    files = sorted(saved(datasets(), tmp_path / "list").iterdir())
    assert_same_flow(load([str(file) for file in files]), small_scan())
    disc = exports.nested_among_clutter(datasets(), tmp_path / "disc")
    assert_same_flow(load(disc / "DICOMDIR"), small_scan())
    assert_same_flow(load(saved(datasets("enhanced"), tmp_path / "one") / "000.dcm"), small_scan())


def test_an_entry_gives_its_files_from_inside_a_zip(tmp_path):
    (entry,) = find(exports.zipped(datasets(), tmp_path))
    with zipfile.ZipFile(entry.files[0].path) as archive:
        roles = [exports.parsed(archive.read(file.member)).ImageType[2] for file in entry.files]
    assert roles == ["M"] * 10 + ["P"] * 10


def test_source_images_are_in_frame_order(tmp_path):
    files = datasets()
    who = load(exports.shuffled(files, tmp_path)).identity
    uids = [image.sop_instance_uid for image in who.magnitude_images + who.velocity_images]
    assert uids == [dataset.SOPInstanceUID for dataset in files[:10] + files[20:]]


def test_progress_runs_to_the_end(tmp_path):
    calls = []
    find(saved(datasets(), tmp_path), progress=lambda *call: calls.append(call))
    assert (calls[0], calls[-1]) == ((0, 30), (30, 30))


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_linked_folders_are_followed_once(tmp_path):
    saved(datasets(), tmp_path / "archive")
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "scan").symlink_to(tmp_path / "archive")
    (tmp_path / "study" / "loop").symlink_to(tmp_path / "study")
    assert_same_flow(load(tmp_path / "study"), small_scan())


def test_mistakes_name_their_cause(tmp_path):
    with pytest.raises(PCFlowError, match="no such file or folder"):
        load(tmp_path / "absent")
    with pytest.raises(PCFlowError, match="No flow scan was found"):
        load(tmp_path)
    saved(datasets(), tmp_path)
    with pytest.raises(PCFlowError, match="Choose one of: venc_cm_s"):
        load(tmp_path, venc=150)
    with pytest.raises(PCFlowError, match="not a heartbeat"):
        load(tmp_path, rr_ms=0.87)
    for venc in (0, -5, float("nan"), "150"):
        with pytest.raises(PCFlowError, match="--venc"):
            load(tmp_path, venc_cm_s=venc)


def test_a_missing_fact_survives_a_worker_process():
    error = pickle.loads(pickle.dumps(MissingFactError("Lost.", "rr_ms", "beat")))
    assert error.facts == ("rr_ms", "beat")
    assert "--beat" in str(error)


def test_importing_the_readers_loads_no_decoder():
    code = "import sys, pcflow.reading; sys.exit(bool({'pydicom', 'SimpleITK'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("syntax", "has_preamble"),
    [
        (pydicom.uid.ExplicitVRLittleEndian, True),
        (pydicom.uid.ExplicitVRBigEndian, True),
        (pydicom.uid.ImplicitVRLittleEndian, True),
        (pydicom.uid.ImplicitVRLittleEndian, False),
    ],
)
def test_headers_read_as_in_pydicom(syntax, has_preamble):
    dataset = datasets()[-1]
    dataset.EncapsulatedDocument = bytes(100_000)  # past the first read
    dataset.file_meta.TransferSyntaxUID = syntax
    stream = io.BytesIO()
    pydicom.dcmwrite(stream, dataset)
    content = stream.getvalue()[0 if has_preamble else 132 :]
    header, _ = read_header(io.BytesIO(content))
    assert content[header.pixel_start :] == dataset.PixelData
    for element in (element for element in dataset if element.keyword):
        if element.VR in ("DS", "IS", "US"):
            values = element.value if element.VM > 1 else [element.value]
            assert header.numbers(element.keyword) == tuple(values)
        elif element.VR in ("LO", "PN", "SH", "UI"):
            assert header.words(element.keyword) == str(element.value)


def test_the_tags_are_pydicoms():
    for keyword, tag in pydicom.datadict.keyword_dict.items():
        assert dictionary()[keyword] == (tag, pydicom.datadict.dictionary_VR(tag).encode())


def test_a_file_cut_within_its_preamble_is_named(tmp_path):
    victim = sorted(saved(datasets(), tmp_path).iterdir())[-3]
    victim.write_bytes(victim.read_bytes()[:100])
    with pytest.raises(PCFlowError, match=f"missing.*{victim.name} is not a DICOM file"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("facts", "message"),
    [
        ({"venc_cm_s": 150_000}, "not a VENC"),
        ({"beat": 2}, "single beat"),
        ({"magnitude_file": "mag.nii"}, "is for NIfTI"),
    ],
)
def test_a_fact_that_cannot_apply_is_refused(facts, message, tmp_path):
    with pytest.raises(PCFlowError, match=message):
        load(saved(datasets(), tmp_path), **facts)


@pytest.mark.filterwarnings("error")
def test_a_garbled_description_loads_quietly(tmp_path):
    for file in saved(datasets(), tmp_path).iterdir():
        file.write_bytes(file.read_bytes().replace(b"Aorte", b"\x1b[2J\xff"))
    assert_same_flow(load(tmp_path), small_scan())


@pytest.mark.parametrize(
    ("patient", "file_name", "shown"),
    [
        ("Im^001", "IM0017.dcm", "IM0017.dcm"),
        ("Li^Na", "LI_NA.7.dcm", "X_X.7.dcm"),
        ("Doe^Jane Mary", "Jane Mary Doe 19610203 7.dcm", "X X X X 7.dcm"),
    ],
)
def test_names_are_struck_from_an_unreadable_files_path(patient, file_name, shown, tmp_path):
    files = datasets()
    for dataset in files:
        dataset.PatientName = patient
    saved(files[:-1], tmp_path / "scan")
    (tmp_path / "Someone Else").mkdir()
    (tmp_path / "Someone Else" / file_name).touch()
    (entry,) = find(tmp_path)
    message = entry.without_names(entry.problem)
    assert f"Also: {shown} is empty" in message
    assert tmp_path.name not in message


@pytest.mark.parametrize(
    "kind", ["MRSpectroscopyStorage", "RTStructureSetStorage", "RawDataStorage"]
)
def test_dicom_that_is_no_image_is_not_called_damaged(kind, tmp_path):
    other = datasets()[0]
    other.SOPClassUID = getattr(pydicom.uid, kind)
    del other.PixelData
    (entry,) = find(saved([other, *datasets()], tmp_path))
    assert entry.unread == ()


def test_legacy_converted_files_are_named(tmp_path):
    (dataset,) = datasets("enhanced")
    dataset.SOPClassUID = pydicom.uid.LegacyConvertedEnhancedMRImageStorage
    with pytest.raises(PCFlowError, match="legacy converted MR, which is not read"):
        load(saved([dataset], tmp_path))


def test_a_given_zip_is_known_by_its_content(tmp_path):
    archive = Path(exports.zipped(datasets(), tmp_path)).rename(tmp_path / "download")
    (tmp_path / "notes.txt").touch()
    for path in (archive, [archive, tmp_path / "notes.txt"]):
        assert_same_flow(load(path), small_scan())
