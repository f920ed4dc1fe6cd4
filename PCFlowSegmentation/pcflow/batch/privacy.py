"""Exports often name folders and files after the patient. None of that may reach an output."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from pcflow.values import Identity

# What anonymisers and researchers put in place of a name, and so also call their folders.
PLACEHOLDERS = re.compile(
    "anon(ym.*)?|case|control|de-?identified|demo|flow|healthy|name|none|participant|pat(ient)?"
    "|phantom|sample|scan|sim(ulat.*)?|study|sub(j(ect)?)?|synthetic|test|unknown|vol(unteer)?"
)
# A shorter name counts only as a whole word: "Li" is in "baseline".
MIN_LETTERS_WITHIN_A_WORD = 4


class Secrets:
    """Some patients' names and birth dates, however a file name may spell them."""

    def __init__(self, people: Iterable[Identity]) -> None:
        self._names: set[str] = set()
        self._dates: set[str] = set()
        for person in people:
            # A name that repeats the ID is a pseudonym, which the results show anyway.
            self._names |= _words(person.patient_name) - _words(person.patient_id)
            if date := re.fullmatch(r"(\d{4})(\d\d)(\d\d)", person.birth_date):
                self._dates |= {date.expand(order) for order in (r"\1\2\3", r"\3\2\1", r"\2\3\1")}
        self._names = {name for name in self._names if not PLACEHOLDERS.fullmatch(name)}

    def shown_by(self, text: str) -> bool:
        words, digits = _words(text), re.sub(r"[-._ ]", "", text)
        return any(date in digits for date in self._dates) or any(
            name in words or (_is_distinctive(name) and any(name in word for word in words))
            for name in self._names
        )

    def strike(self, message: str, folders: Iterable[Path]) -> str:
        """`message` without the paths of `folders`, or any word that shows a secret."""
        for folder in sorted({str(f) for f in folders if f.name}, key=len, reverse=True):
            message = re.sub(rf"{re.escape(folder)}[/\\]", "", message)
        return re.sub(r"[^\s/\\]+", lambda w: "X" if self.shown_by(w[0]) else w[0], message)


def _is_distinctive(name: str) -> bool:
    return len(name) >= MIN_LETTERS_WITHIN_A_WORD or not name.isascii()


def _words(text: str) -> set[str]:
    """Runs of letters, without case or accents, and with ä, ö and ü also spelled out."""
    composed = unicodedata.normalize("NFC", re.sub("(?<=[a-z])(?=[A-Z])", " ", text) + " " + text)
    spelled_out = composed.casefold().translate({228: "ae", 246: "oe", 252: "ue"})
    letters = unicodedata.normalize("NFKD", f"{composed.casefold()} {spelled_out}")
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    return {word for word in re.findall(r"[^\W\d_]+", plain) if len(word) > 1 or not word.isascii()}
