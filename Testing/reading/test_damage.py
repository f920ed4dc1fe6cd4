"""Whatever happens to an export, loading ends in the right scan or in a PCFlowError."""

import contextlib
import os
import sys
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid
from pydicom.dataelem import RawDataElement
from pydicom.pixels.decoders.base import Decoder

from pcflow import PCFlowError, find, load
from pcflow.reading import MissingFactError, limits, sources
from pcflow.reading.dicom import frames
from pcflow.simulation.dicom import DIALECTS
from Testing.reading import exports
from Testing.reading.exports import assert_same_flow, datasets, of_role, saved, small_scan

dialects = st.sampled_from(list(DIALECTS))
GARBAGE = [b"", b"abc ", b"nan ", b"inf ", b"1e999 ", b"\\\\", b"\xff\xfe\xfd\xfc\xff\xff\xff\xff"]
PLAUSIBLE = [b"0 ", b"-1", b"7 ", b"99999999", b"\0\0"]
SCAN = small_scan()

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydicom")


def right_or_refused(contents, folder):
    for index, content in enumerate(contents):
        (folder / f"{index}.dcm").write_bytes(content)
    with contextlib.suppress(PCFlowError):
        assert_same_flow(load(folder), SCAN)


def every_element(dataset):
    for element in dataset:
        yield dataset, element
        for item in element.value if element.VR == "SQ" else ():
            yield from every_element(item)


def garble(owner, element, value):
    if value is None or element.VR == "SQ":
        del owner[element.tag]
    else:
        # Without its creator in sight, pydicom leaves a private value unchecked too.
        raw = RawDataElement(element.tag, element.VR, len(value), value, 0, False, True)
        creator = owner.pop(element.tag.private_creator, None) if element.is_private else None
        owner[element.tag] = raw
        if creator is not None:
            owner.add(creator)


@settings(max_examples=250)
@given(dialect=dialects, random=st.randoms(use_true_random=True))
def test_an_element_lost_or_garbled_in_one_file(dialect, random, tmp_path_factory):
    contents = list(exports.file_contents(dialect))
    index = random.randrange(len(contents))
    dataset = exports.parsed(contents[index])
    owner, element = random.choice(list(every_element(dataset)))
    # A plausible number is caught only by its siblings, which an enhanced file does not have.
    # A magnitude may be rescaled as its header likes.
    is_free = element.keyword.startswith("Rescale") and "M" in dataset.ImageType
    value = random.choice([None, *GARBAGE, *PLAUSIBLE * (len(contents) > 3 and not is_free)])
    garble(owner, element, value)
    contents[index] = exports.as_is(dataset)
    right_or_refused(contents, tmp_path_factory.mktemp("garbled"))


@settings(max_examples=40)
@given(dialect=dialects, random=st.randoms(use_true_random=True))
def test_an_element_lost_from_every_file(dialect, random, tmp_path_factory):
    files = datasets(dialect)
    tag = random.choice(list(random.choice(files).iterall())).tag
    for dataset in files:
        for owner, element in list(every_element(dataset)):
            if element.tag == tag:
                del owner[tag]
    right_or_refused(map(exports.as_is, files), tmp_path_factory.mktemp("lost"))


@settings(max_examples=100)
@given(dialect=dialects, random=st.randoms(use_true_random=True))
def test_files_cut_short_lost_or_copied(dialect, random, tmp_path_factory):
    contents = list(exports.file_contents(dialect))
    for _ in range(random.randint(1, 3)):
        content = random.choice(contents)
        cut = content[: random.randrange(len(content) + 1)]
        contents.remove(content)
        contents += random.choice([[b""], [cut], [cut, content], [content, content]])
    right_or_refused(contents, tmp_path_factory.mktemp("cut"))


@settings(max_examples=100)
@given(dialect=dialects, random=st.randoms(use_true_random=True))
def test_random_bytes_in_a_header_raise_nothing_else(dialect, random, tmp_path_factory):
    """One digit can become another unnoticed, so this asks only for a result or a PCFlowError."""
    folder = tmp_path_factory.mktemp("bytes")
    for index, content in enumerate(map(bytearray, exports.file_contents(dialect))):
        header_end = content.rindex(b"\xe0\x7f\x10\0") + 12
        for _ in range(random.choice([0, 0, 1, 5])):
            content[random.randrange(128, header_end)] = random.randrange(256)
        (folder / str(index)).write_bytes(content)
    for entry in find(folder):
        with contextlib.suppress(PCFlowError):
            assert entry.load().frame_count == entry.frame_count


@pytest.mark.parametrize(
    "form", [exports.rle, exports.lossless_jpeg, exports.jpeg_ls, exports.jpeg_2000]
)
def test_truncated_compressed_pixels_are_named(form, tmp_path):
    victim = form(datasets("united-imaging"), tmp_path) / "015.dcm"
    victim.write_bytes(victim.read_bytes()[:-200])
    with pytest.raises(PCFlowError, match=r"015\.dcm is cut short"):
        load(tmp_path)


@pytest.mark.parametrize(
    ("offset", "value"), [(4, 245), (4, 0), (5, 200), (9, 3), (13, 0), (20, 99)]
)
def test_a_damaged_jpeg_header_never_reaches_the_decoder(offset, value, tmp_path):
    victim = exports.lossless_jpeg(datasets("united-imaging"), tmp_path) / "015.dcm"
    content = bytearray(victim.read_bytes())
    content[content.index(b"\xff\xd8\xff\xc3") + 2 + offset] = value
    victim.write_bytes(content)
    with pytest.raises(PCFlowError, match=r"015\.dcm cannot be decoded"):
        load(tmp_path)


@pytest.mark.parametrize("dialect", ["ge", "enhanced"])
def test_lossless_jpeg_with_only_what_slicer_bundles(dialect, tmp_path, monkeypatch):
    monkeypatch.setattr(Decoder, "available_plugins", ())
    assert_same_flow(load(exports.lossless_jpeg(datasets(dialect), tmp_path)), SCAN)


@pytest.mark.parametrize("form", [exports.clean, exports.rle])
def test_a_claimed_size_is_refused_before_memory_is_taken(form, tmp_path):
    files = [
        exports.parsed(path.read_bytes()) for path in form(datasets(), tmp_path / "a").iterdir()
    ]
    for dataset in files:
        dataset.Rows = dataset.Columns = 60_000
    saved(files, tmp_path / "b")
    tracemalloc.start()
    with pytest.raises(PCFlowError, match=r"\.dcm claims 1 x 60000 x 60000.*limit"):
        load(tmp_path / "b")
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 5e6


def test_a_claimed_frame_count_is_refused(tmp_path):
    (dataset,) = datasets("enhanced")
    dataset.NumberOfFrames = 2**31 - 1
    with pytest.raises(PCFlowError, match=r"000\.dcm claims 2147483647 frames"):
        load(saved([dataset], tmp_path))


def test_a_zip_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.zip", "w") as archive:
        archive.writestr("image", b"")
        archive.getinfo("image").file_size = limits.MAX_FILE_BYTES + 1
    with pytest.raises(PCFlowError, match=r"big\.zip unpacks to 8 GiB, past the limit"):
        load(tmp_path / "big.zip")


def test_too_many_files_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "MAX_FILES", 5)
    with pytest.raises(PCFlowError, match="over 5 files"):
        find(saved(datasets(), tmp_path))


def test_a_broken_zip_is_named_and_hides_nothing_beside_it(tmp_path):
    archive = exports.zipped(datasets(), tmp_path)
    os.truncate(archive, 5000)
    with pytest.raises(PCFlowError, match=r"étude\.zip cannot be read"):
        load(archive)
    assert_same_flow(load(saved(datasets(), tmp_path)), SCAN)


def test_a_file_replaced_after_it_was_found_is_noticed(tmp_path):
    (entry,) = find(saved(datasets(), tmp_path))
    (tmp_path / "025.dcm").write_bytes((tmp_path / "026.dcm").read_bytes())
    with pytest.raises(PCFlowError, match=r"025\.dcm has changed"):
        entry.load()


def test_mosaics_are_refused(tmp_path):
    files = datasets()
    for dataset in of_role(files, "P"):
        dataset.ImageType.append("MOSAIC")
    with pytest.raises(PCFlowError, match="mosaic"):
        load(saved(files, tmp_path))


def test_united_imaging_tiles_have_no_position_and_are_not_damaged(tmp_path):
    tiled = datasets("united-imaging")
    for dataset in tiled:
        dataset.ImageType.append("VFRAME")
        del dataset.ImagePositionPatient
    with pytest.raises(PCFlowError, match="tiled"):
        load(saved(tiled, tmp_path / "flow"))
    diffusion = exports.as_new_series(of_role(tiled, "M"), 9)
    (entry,) = find(saved(datasets("united-imaging") + diffusion, tmp_path / "exam"))
    assert entry.unread == ()
    assert_same_flow(entry.load(), SCAN)


@pytest.mark.parametrize("has_gdcm", [True, False])
@pytest.mark.parametrize("fill", [b"\0", b"\x55"])
def test_the_jpeg_decoders_complaint_is_damage(has_gdcm, fill, tmp_path, monkeypatch, capfd):
    if not has_gdcm:
        monkeypatch.setattr(Decoder, "available_plugins", ())
    victim = exports.lossless_jpeg(datasets("united-imaging"), tmp_path) / "015.dcm"
    assert_same_flow(load(tmp_path), SCAN)
    content = bytearray(victim.read_bytes())
    content[-700:-600] = fill * 100
    victim.write_bytes(content)
    with pytest.raises(PCFlowError, match=r"015\.dcm cannot be decoded"):
        load(tmp_path)
    os.write(2, b"still there")
    assert capfd.readouterr().err == "still there"


@pytest.mark.parametrize("form", [exports.rle, exports.jpeg_ls, exports.jpeg_2000, exports.clean])
@pytest.mark.parametrize("name", ["005.dcm", "015.dcm"])
def test_a_blank_sector_among_the_pixels_is_named(form, name, tmp_path):
    form(datasets("united-imaging"), tmp_path)
    victim = sorted(tmp_path.iterdir())[int(name[:3])]
    assert_same_flow(load(tmp_path), SCAN)
    content = bytearray(victim.read_bytes())
    content[-800:-288] = bytes(512)
    victim.write_bytes(content)
    with pytest.raises(PCFlowError, match=f"{victim.name} (cannot be decoded|is damaged)"):
        load(tmp_path)


def test_an_rle_segment_that_decodes_too_long_is_damage(tmp_path):
    victim = exports.rle(datasets("united-imaging"), tmp_path) / "015.dcm"
    content = bytearray(victim.read_bytes())
    content[-400:-300] = b"\x90\x07" * 50
    victim.write_bytes(content)
    with pytest.raises(PCFlowError, match=r"015\.dcm cannot be decoded"):
        load(tmp_path)


@pytest.mark.parametrize("irreversible", [False, True])
@pytest.mark.parametrize("mark", ["00", "01", ""])
def test_jpeg_2000_is_lossless_if_its_header_and_its_code_agree(irreversible, mark, tmp_path):
    files = datasets("united-imaging")
    for dataset in files:
        dataset.LossyImageCompression = mark
    exports.jpeg_2000(files, tmp_path, uid.JPEG2000, irreversible)
    if mark == "00" and not irreversible:
        assert_same_flow(load(tmp_path), SCAN)
    else:
        with pytest.raises(PCFlowError, match="lossy"):
            load(tmp_path)


@pytest.mark.parametrize(("role", "error"), [("P", 0), ("M", 1), ("P", 1)])
def test_jpeg_ls_shows_its_own_loss(role, error, tmp_path):
    files = datasets("united-imaging")
    for dataset in of_role(files, role):
        dataset.compress(uid.JPEGLSNearLossless, jls_error=error)
    if role == "P" and error:
        with pytest.raises(PCFlowError, match="lossy"):
            load(saved(files, tmp_path))
    else:
        assert abs(load(saved(files, tmp_path)).velocity - SCAN.velocity).max() < 0.1


@pytest.mark.parametrize("form", [exports.rle, exports.jpeg_ls])
@pytest.mark.parametrize("dialect", ["ge", "enhanced"])
def test_compressed_files_that_cannot_hold_their_claim_are_refused(form, dialect, tmp_path):
    paths = form(datasets(dialect), tmp_path / "a").iterdir()
    files = [exports.parsed(path.read_bytes()) for path in paths]
    for dataset in files:
        dataset.Rows = dataset.Columns = 3000
    (entry,) = find(saved(files, tmp_path / "b"))
    assert "too small to hold" in entry.problem


@pytest.mark.parametrize("dialect", ["siemens", "philips", "ge"])
@pytest.mark.parametrize("spacing", [None, [0, 0], [0.00125, 0.0015], [1.25, 0.1], [125, 150]])
def test_a_pixel_size_that_is_absent_or_absurd_is_asked_for(dialect, spacing, tmp_path):
    files = datasets(dialect)
    for dataset in files:
        dataset.PixelSpacing = spacing
    (entry,) = find(saved(files, tmp_path))
    with pytest.raises(MissingFactError, match="--pixel-size"):
        entry.load()
    assert_same_flow(entry.load(pixel_size_mm="1.25x1.5"), SCAN)


def test_a_scan_itself_refuses_an_absurd_pixel_size():
    with pytest.raises(PCFlowError, match="in millimetres"):
        small_scan(spacing_mm=(0.00125, 0.0015))
    assert small_scan(spacing_mm=(0.08, 0.3)).spacing_mm == (0.08, 0.3)


def test_a_file_that_upsets_the_parser_stops_no_search(tmp_path, monkeypatch):
    odd = exports.as_new_series(datasets()[:1], 40, Manufacturer="Odd")
    vendor_of = frames.vendor_of
    monkeypatch.setattr(frames, "vendor_of", lambda m: 1 / 0 if m == "Odd" else vendor_of(m))
    (entry,) = find(saved(odd + datasets(), tmp_path))
    assert "000.dcm has a damaged header" in entry.unread[0]
    assert_same_flow(entry.load(), SCAN)


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_to_nothing_is_mentioned_and_a_pipe_is_left_shut(tmp_path):
    (tmp_path / "moved").symlink_to(tmp_path / "gone")
    os.mkfifo(tmp_path / "pipe.dcm")
    (entry,) = find(saved(datasets(), tmp_path))
    (reason,) = entry.unread
    assert "moved cannot be read" in reason
