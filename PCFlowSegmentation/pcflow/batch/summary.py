"""summary.csv and the review pages, made from what each study's folder records."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

from pcflow.batch import rows, thumbnails
from pcflow.batch.folder import StudyFolder
from pcflow.outputs import csv_bytes, write_together
from pcflow.outputs.formats import Record
from pcflow.outputs.saving import REPORT_NAME
from pcflow.outputs.writing import WriteError
from pcflow.values.anatomy import is_neutral_name
from pcflow.values.quality import CORRECTABLE_CODES
from pcflow.values.quantities import definition

SUMMARY_NAME = "summary.csv"
SPARE_SUMMARY_NAME = "summary-new.csv"
REVIEW_NAME = "review.html"
STUDIES_PER_PAGE = 100
DOUBTFUL, FAILED, WARNED, CORRECTED, CLEAN, EMPTY = GROUPS = (
    "Doubtful",
    "Failed",
    "With warnings",
    "Corrected by a reader",
    "Without warnings",
    "No flow scan",
)


@dataclass(frozen=True, slots=True)
class Standing:
    """A study's place in the review: by group, then by its least confidence."""

    label: str
    status: str
    group: str
    confidence: float

    @property
    def is_doubtful(self) -> bool:
        return self.group == DOUBTFUL


def _case(label: str, study_rows: list[Record]) -> Standing:
    statuses = {row["status"] for row in study_rows}
    confidence = min(
        (r["confidence"] for r in study_rows if r.get("confidence") is not None), default=1
    )
    codes = {code for row in study_rows for code in row.get("warnings", "").split()}
    if rows.OK not in statuses:
        (status,) = statuses
        return Standing(label, status, FAILED if status == rows.FAILED else EMPTY, confidence)
    if any(row.get("corrected") == "yes" for row in study_rows):
        group = CORRECTED
    elif codes & CORRECTABLE_CODES or rows.FAILED in statuses or _names_nothing(study_rows):
        group = DOUBTFUL
    else:
        group = WARNED if codes else CLEAN
    return Standing(label, rows.OK, group, confidence)


def _names_nothing(study_rows: list[Record]) -> bool:
    """A small vessel without a name, beside the great ones, is usual."""
    return all(is_neutral_name(row["vessel"]) for row in study_rows)


class Summary:
    """`unsaved` has the rows of studies that could not be written; `strays` are other failures."""

    def __init__(
        self,
        out: Path,
        labels: Iterable[str],
        unsaved: Mapping[str, list[Record]],
        strays: Mapping[str, str],
    ) -> None:
        self._out, self._labels = out, list(chain(labels, strays))
        self._loose = {**unsaved, **{name: [rows.failure_row(why)] for name, why in strays.items()}}
        self.cases: list[Standing] = []
        self._refusals: list[WriteError] = []

    def _rows(self, label: str) -> list[Record]:
        return self._loose.get(label) or StudyFolder(self._out / label).state.rows

    def write(self) -> None:
        """Write all that can be written, and only then raise for the files that could not."""
        columns = rows.columns()
        table = csv_bytes(columns, self._cells(columns))
        outcome = "The finished studies are saved, and will not be analysed again."
        if self._try(SUMMARY_NAME, table):
            with suppress(OSError):
                (self._out / SPARE_SUMMARY_NAME).unlink()
        elif self._try(SPARE_SUMMARY_NAME, table):
            outcome += f" The new summary is {SPARE_SUMMARY_NAME}."
        # Slicer lacks Jinja2 until a report is asked for.
        pages = self._write_review() if find_spec("jinja2") else []
        for page in [self._out / REVIEW_NAME, *self._out.glob("review-[0-9]*.html")]:
            if page.name not in pages:
                self._try(page.name, None)
        if self._refusals:
            first, *others = self._refusals
            if others:
                outcome += f" Also not written: {', '.join(one.path.name for one in others)}."
            raise first.with_outcome(outcome) from first

    def _try(self, name: str, content: bytes | None) -> bool:
        try:
            write_together({self._out / name: content})
        except WriteError as error:
            self._refusals.append(error)
            return False
        return True

    def _cells(self, columns: list[str]) -> Iterator[list[object]]:
        for label in self._labels:
            study_rows = self._rows(label)
            self.cases.append(_case(label, study_rows))
            for row in study_rows:
                yield [label, *map(row.get, columns[1:])]

    def _write_review(self) -> list[str]:
        from pcflow.outputs.report import templates

        cases = sorted(self.cases, key=lambda case: (GROUPS.index(case.group), case.confidence))
        starts = range(0, len(cases), STUDIES_PER_PAGE)
        pages = [REVIEW_NAME, *(f"review-{number + 1}.html" for number in range(1, len(starts)))]
        first_pages: dict[str, str] = {}
        for place, case in enumerate(cases):
            first_pages.setdefault(case.group, pages[place // STUDIES_PER_PAGE])
        template = templates(Path(__file__).parent).get_template(REVIEW_NAME)
        counts = Counter(case.group for case in cases)
        for number, start in enumerate(starts):
            html = template.render(
                cards=[self._card(case) for case in cases[start : start + STUDIES_PER_PAGE]],
                counts=counts,
                definition=definition,
                first_pages=first_pages,
                pages=pages,
                number=number,
                thumbnails=thumbnails.FILE_NAME,
            )
            self._try(pages[number], html.encode())
        return pages

    def _card(self, case: Standing) -> Record:
        study_rows = self._rows(case.label)
        vessels = [row for row in study_rows if row["status"] == rows.OK]
        messages = (tuple(message) for row in vessels for message in row["messages"])
        return {
            "label": case.label,
            "group": case.group,
            "vessels": vessels,
            "failures": [row for row in study_rows if row["status"] != rows.OK],
            "messages": list(dict.fromkeys(messages)),
            "has_report": bool(vessels) and (self._out / case.label / REPORT_NAME).is_file(),
            "can_open": case.label not in self._loose and case.group != EMPTY,
        }
