"""The rule for outside text. Every name here is made up."""

import re
from datetime import date

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from pcflow import Identity
from pcflow.segmentation.naming import described_name
from pcflow.values.privacy import HARMLESS, Privacy, saved_description


def privacy(name="Quixley^Zoë", patient_id="1", **fields):
    fields = {"birth_date": "19470305", "study_date": "20240131"} | fields
    return Privacy(Identity(patient_name=name, patient_id=patient_id, **fields))


@pytest.mark.parametrize(
    ("name", "patient_id", "folder", "is_private"),
    [
        ("Müller^Jörg", "1", "MUELLER_J", True),
        ("Müller^Jörg", "1", "muller01", True),
        ("Li^Bo", "1", "LiBo_2024", True),
        ("山田^太郎", "1", "山田太郎", True),
        ("山^田", "1", "Yama Da", True),
        ("Пробов^Тест", "1", "Probov", True),
        ("Prøve^Åben", "1", "Proeve", True),
        ("Quixley^Zebedee", "1", "Zeb", True),
        ("Quixley^Zebedee", "1", "ZQ07", True),
        ("Quixley^Zebedee", "1", "Z.Q. 7", True),
        ("Quixley^Zebedee", "1", "q u i x", True),
        ("Quixley^Zebedee", "QUIXLEY01", "QUIXLEY01", True),
        ("Quixley^Zebedee", "Quixley Zebedee", "Quixley", True),
        ("Quixley^19470305", "1", "Quixley", True),
        ("Root^Plix", "1", "root", True),
        ("Plix^Azzle", "1", "PA01", True),
        ("Sample^Test", "1", "05Mar1947", True),
        ("Sample^Test", "1", "5 mars 47", True),
        ("Z^Q", "1", "Zebedee", True),
        ("Li^Bo", "1", "baseline", False),
        ("Li^Bo", "1", "p03_v5", False),
        ("S01V2", "1", "zorb", False),
        ("Plix^Azzle", "1", "p01", False),
        ("Plix^Azzle", "1", "sub-0017_ses-2", False),
        ("Plix^Azzle", "1", "2024-01-31", False),
        ("Plix^Azzle", "ZORB-123456", "zorb_123456.zip", False),
        ("Anonymous^Patient", "1", "patient_07", False),
        ("CHD-017", "CHD-017", "CHD-017", False),
        ("ZORB^017", "1", "zorb wave 2", False),
        ("9f86d081884c7d65", "1", "zorb", False),
        ("", "1", "Zörb", False),
    ],
)
def test_what_may_be_saved(name, patient_id, folder, is_private):
    assert privacy(name, patient_id).allows(folder) != is_private


@pytest.mark.parametrize("number", ["4711", "A4711", "2024013100017"])
def test_an_accession_number_is_not_saved(number):
    assert privacy(accession_number=number).text(f"case {number}") == "case X"


@pytest.mark.parametrize(
    "description",
    [
        "flow_150_tp_retro_bh_P",
        "fl2d1_v150in AscAo",
        "QFLOW MPA FB (venc 200 cm/s)",
        "2D PC Ao asc. thru-plane",
        "Flow_RPA_ePAT@c",
        "FastCine PC descending aorta",
    ],
)
def test_a_technical_description_stays_whole(description):
    assert privacy().text(description) == description


def test_a_description_keeps_its_vessel_without_its_patient():
    who = Identity(patient_name="Quixley^Zebedee", description="Pulm trunk Zeb 5.3.47 v150")
    assert saved_description(who) == "Pulm trunk X X v150"
    assert described_name(saved_description(who)) == "MPA"


@pytest.mark.parametrize(
    ("message", "saved"),
    [
        ("/a/Zeb Q/Zeb is 7.dcm is empty. Copy it.", "X X 7.dcm is empty. Copy it."),
        (r"C:\Zeb and Zib\Quixley, Z. 7 has no pixels.", "X, Z. 7 has no pixels."),
        ("OSError: [Errno 5] I/O error: '/a/Zeb/7.dcm'", "OSError: [Errno 5] I/O error: '7.dcm'"),
        ("(Bad CRC-32 for file 'Zeb/Zib 7.dcm')", "(Bad CRC-32 for file 'X/X 7.dcm')"),
        (
            'Series 3 "flow Zeb" lacks its VENC in cm/s.',
            'Series 3 "flow X" lacks its VENC in cm/s.',
        ),
        ('Series 3 "flow 150 cm/s" is cut.', 'Series 3 "flow 150 cm/s" is cut.'),
        ("The reader's file and the batch's differ.", "The reader's file and the batch's differ."),
    ],
)
def test_an_error_loses_paths_that_nobody_listed(message, saved):
    assert privacy().message(message) == Privacy().message(message) == saved


WORDS = st.text(st.characters(categories=["L"]), min_size=2, max_size=9)
GLUE = st.sampled_from(["", "_", " ", "-", ".", "7", "^", "'", "\udcfc"])


@settings(max_examples=300)
@given(WORDS | st.from_regex("[a-z]{2,9}", fullmatch=True), GLUE, GLUE, st.booleans())
def test_no_unknown_word_survives(word, before, after, has_headers):
    assume(word.lower() not in HARMLESS and not (word.isascii() and word != word.lower()))
    rule = privacy() if has_headers else Privacy()
    name = f"150{before}{word}{after}1"
    path = f"/{word}/{name}"
    for saved in (rule.text(name), rule.message(path, [path]), rule.message(path)):
        assert re.fullmatch(r"[X\d_ .^'-]*", saved)


@settings(max_examples=300)
@given(
    st.dates(date(1920, 1, 1), date(2023, 12, 31)),
    st.permutations("dmy"),
    st.sampled_from(["", "-", ".", "_", " ", "年"]),
    st.tuples(st.sampled_from(["%m", "%b", "%B"]), st.sampled_from(["%y", "%Y"])),
)
def test_no_birth_date_survives(born, order, mark, forms):
    assume((born.month, born.day) != (1, 1))
    fields = {"d": "%d", "m": forms[0], "y": forms[1]}
    text = mark.join(born.strftime(fields[key]) for key in order)
    for name in ("Quixley^Zoë", "Anonymous"):
        saved = privacy(name, birth_date=f"{born:%Y%m%d}").text(text)
        assert re.sub(r"\D", "", saved) in ("", f"{born:%d}")  # a day of no month tells nothing


@settings(max_examples=300)
@given(st.text(st.characters()), st.text())
def test_any_text_can_be_written_and_only_a_name_costs_any(text, name):
    privacy(name).message(text, [text[:3]] if text else []).encode()
    privacy(name).text(text).encode()
    assert privacy("Anonymous", birth_date="").allows(text)


@given(st.sampled_from(["p", "case-", "sub-", "S", "patient_"]), st.integers(0, 999), WORDS)
def test_a_coded_label_comes_through(prefix, number, name):
    assume(name.lower() not in HARMLESS)
    assert privacy(f"Quixley^{name}").allows(f"{prefix}{number:03}")
