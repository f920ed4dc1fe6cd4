"""A batch while another program has one of its files open."""

import pytest

import pcflow
from pcflow.cli import main
from pcflow.pipeline import Settings
from Testing.batch.studies import row_of, statuses, write_study
from Testing.locks import locked

pytestmark = pytest.mark.usefixtures("in_process")
RAW = Settings(correct_offset=False)


@pytest.fixture
def root(tmp_path):
    write_study(tmp_path / "root/a")
    return tmp_path / "root"


@pytest.fixture
def out(root, in_process):
    """The results of study a; study b has come since."""
    folder = pcflow.run_batch(root, root.with_name("out")).folder
    write_study(root / "b", "P2", seed=1)
    return folder


@pytest.mark.parametrize("readable", [True, False])
def test_an_open_summary_loses_nothing_and_the_message_is_true(root, out, readable, capsys):
    with locked(out / "summary.csv", readable=readable):
        assert main(["batch", str(root), "--out", str(out)]) == 1
    (message,) = capsys.readouterr().err.splitlines()
    assert f"{out / 'summary.csv'} is open in another program" in message
    assert "studies are saved" in message
    assert "summary-new.csv" in message
    assert "Nothing" not in message
    assert "<h3>b</h3>" in (out / "review.html").read_text(encoding="utf-8")
    spare = (out / "summary-new.csv").read_bytes()

    assert pcflow.run_batch(root, out).analysed == ()
    assert statuses(out) == {"a": "ok", "b": "ok"}
    assert (out / "summary.csv").read_bytes() == spare
    assert not (out / "summary-new.csv").exists()


def test_an_open_summary_that_is_up_to_date_is_no_error(root, out):
    pcflow.run_batch(root, out)
    with locked(out / "summary.csv"):
        assert pcflow.run_batch(root, out).counts == {"ok": 2}


def test_every_open_file_is_named_in_one_message(root, out):
    pages = [out / name for name in ("summary.csv", "summary-new.csv", "review-2.html")]
    for page in pages:
        page.write_text("earlier")
    with (
        locked(pages[0]),
        locked(pages[1]),
        locked(pages[2]),
        pytest.raises(
            pcflow.PCFlowError, match=r"not written: summary-new.csv, review-2"
        ) as raised,
    ):
        pcflow.run_batch(root, out)
    assert "new summary is" not in str(raised.value)


def test_an_open_review_page_does_not_keep_back_the_summary(root, out):
    with (
        locked(out / "review.html"),
        pytest.raises(pcflow.PCFlowError, match=r"review\.html is open"),
    ):
        pcflow.run_batch(root, out)
    assert statuses(out) == {"a": "ok", "b": "ok"}


@pytest.mark.parametrize("readable", [True, False])
@pytest.mark.parametrize("name", ["flow.csv", "results.json", "batch.json"])
def test_an_open_file_of_a_study_costs_only_that_study_and_only_once(root, out, name, readable):
    def contents():
        return {f.name: f.read_bytes() for f in (out / "a").iterdir() if f.name != "batch.json"}

    before, steps = contents(), []
    with locked(out / "a" / name, readable=readable):
        pcflow.run_batch(root, out, settings=RAW, progress=lambda *step: steps.append(step))
    assert statuses(out) == {"a": "failed", "b": "ok"}
    reason = row_of(out, "a")["reason"]
    assert reason.replace("\\", "/").startswith(f"a/{name} is open in another program")
    assert "Nothing" not in reason
    assert contents() == before
    assert steps[-1] == (2, 2)

    assert pcflow.run_batch(root, out, settings=RAW).analysed == ("a",)
    assert (row_of(out, "a")["status"], row_of(out, "a")["corrected"]) == ("ok", "no")
