"""A frame's column names in a form that a file can hold, and that compares alike after loading."""

import datetime
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class SpelledName:
    """A name of another library's type, such as a period or an interval, known by its text."""

    kind: str  # the type's name
    text: str

    def __str__(self) -> str:
        return self.text


def portable_names(names: tuple[Any, ...]) -> tuple[Any, ...]:
    """The names as text, numbers, dates and tuples, with a SpelledName for each other one."""
    return tuple(name if isinstance(name, str) else _portable(name) for name in names)


def _portable(name: Any) -> Any:
    if isinstance(name, np.generic) and name.dtype.kind in "biuf":
        name = name.item()
    if isinstance(name, tuple):
        return portable_names(name)
    if name is None or isinstance(name, int | SpelledName):
        return name
    if isinstance(name, float) and not np.isnan(name):  # NaN would not equal itself
        return name
    if isinstance(name, datetime.date):
        kind = datetime.datetime if isinstance(name, datetime.datetime) else datetime.date
        with suppress(ValueError):  # pandas' NaT is a datetime too
            if (plain := kind.fromisoformat(name.isoformat())) == name:  # unless it has nanoseconds
                return plain
    # A set's order differs from one process to the next.
    text = str(sorted(map(repr, name)) if isinstance(name, frozenset) else name)
    return SpelledName(type(name).__name__, text)
