"""Something that a user can state, declared once as a dataclass's field.

The flag, the column of a batch's table, the panel's field and the saved entry all follow from it.
"""

import re
from collections.abc import Callable
from dataclasses import field, fields
from typing import Any, NamedTuple

from pcflow.values.errors import PCFlowError


class Option(NamedTuple):
    """`kind` turns a user's text into the value. A `bool` also gets the flag --no-..."""

    flag: str
    kind: Callable[[str], Any]
    unit: str
    label: str

    @property
    def subject(self) -> str:
        """The label without the advice that follows its comma."""
        return self.label.split(",")[0]

    @property
    def heading(self) -> str:
        text = self.subject.removeprefix("the ") + (f" ({self.unit})" if self.unit else "")
        return text[0].upper() + text[1:]


def option(flag: str, kind: Callable[[str], Any], unit: str, label: str, **default: Any) -> Any:
    """A field. `default` is as for `dataclasses.field`, and without it is None."""
    return field(**default or {"default": None}, metadata={Option: Option(flag, kind, unit, label)})


def options_of(owner: type) -> dict[str, Option]:
    return {each.name: each.metadata[Option] for each in fields(owner) if Option in each.metadata}


def vessel_names(text: str) -> tuple[str, ...]:
    """From "RPA+LPA" or "AAo, DAo"."""
    return tuple(name.strip() for name in re.split("[+,;]", text) if name.strip())


def numbers_by_name(text: str, kind: Callable[[str], Any], example: str) -> dict[str, Any]:
    """From "AAo=5; MPA=7". A number without a name is under ""."""
    parts = (part.rpartition("=") for part in text.split(";"))
    try:
        return {name.strip(): kind(number.replace(",", ".")) for name, _, number in parts}
    except ValueError:
        raise PCFlowError(f"Cannot read {text!r}. Write it as in {example}.") from None
