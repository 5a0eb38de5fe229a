"""The levels of a category, of ordered answers or of truth values, and cells as their codes."""

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdim.core.types import Array
from lowdim.preprocessing import answers
from lowdim.preprocessing.block import Column
from lowdim.preprocessing.numbers import is_missing

MOST_LEVELS = 256  # each takes a column of the encoded rows
NO_LEVEL = -1.0  # the code of a category's level that the fit did not see
# Among ordered answers, other words are slips and so gaps, if each and all of them are this rare.
_SLIP_SHARE, _SLIPS = 0.005, 0.03
_WORDS_FOR_NOTHING = ("none", "nil", "nd")  # among words, these are answers and not gaps


@dataclass(frozen=True)
class Levels:
    """A column's levels. Those with an order have scores, and become one column of numbers."""

    names: tuple[str, ...]
    scores: tuple[float, ...] | None = None
    scale: str | None = None  # of known answers, on which one that the fit did not see has a score

    @classmethod
    def fit(cls, cells: list[Any], order: Sequence[str] = ()) -> "Levels":
        """Find the levels among a column's cells. `order` is what its type declares."""
        texts, inverse = distinct(cells)
        present = sorted(text for text in texts if not is_gap(text))
        if order:
            return cls(tuple(order), tuple(map(float, range(len(order)))))
        names = sorted({text.casefold() for text in present})
        if len(names) == 1 and "" in texts and answers.score(names[0], answers.TRUTH) == 1:
            return cls(("", names[0]), (0.0, 1.0), answers.TRUTH)  # a box that is ticked, or not
        if len(names) == 1 and len(present) > 2:  # only their case differs, as with AA, Aa and aa
            return cls(tuple(present))
        given = [name for name in names if not answers.is_no_answer(name)]
        scale = answers.scale_of(given)
        if not scale:
            counts = Counter[str]()
            for text, count in zip(texts, np.bincount(inverse), strict=True):
                counts[text.casefold()] += count
            usual = [name for name in given if counts[name] > max(_SLIP_SHARE * len(cells), 1)]
            are_few = sum(counts[name] for name in {*given} - {*usual}) <= _SLIPS * len(cells)
            if are_few and len(usual) > 2 and (scale := answers.scale_of(usual)):
                given = [name for name in given if answers.score(name, scale) is not None]
        # "Unknown" beside yes and no is mostly a state of its own.
        if scale and (scale != answers.TRUTH or given == names):
            scores = tuple(answers.score(name, scale) or 0.0 for name in given)
            return cls(tuple(given), scores, scale)
        if len(given) > 2 and (ranks := answers.ranks_of_ranges(given)):
            return cls(tuple(given), tuple(ranks))
        return cls(tuple(names))

    def encode(self, column: Column) -> tuple[Array, dict[str, int]]:
        """Each cell's score or level number, or NaN for a gap, and the counts of any new levels."""
        known = dict(zip(self.names, self.scores or range(len(self.names)), strict=True))
        known = {name.casefold(): code for name, code in known.items()} | known
        texts, inverse = distinct(column.tolist())
        codes, new = np.full(len(texts), np.nan), {}
        for i, (text, count) in enumerate(zip(texts, np.bincount(inverse), strict=True)):
            answer = text.casefold()
            code = known.get(text, known.get(answer))
            if code is None and self.scale:
                code = answers.score(answer, self.scale)
            if code is not None:
                codes[i] = code
            elif not is_gap(text) and not (self.scores and answers.is_no_answer(answer)):
                codes[i], new[text] = np.nan if self.scores else NO_LEVEL, int(count)
        return codes[inverse], new


def distinct(cells: list[Any]) -> tuple[list[str], Array]:
    """A column's distinct cells as text, and which of them each row holds."""
    kinds = set(map(type, cells)) - {type(None)}
    if kinds not in ({str}, {bool}, {int}):  # others may not hash, or equal cells of another type
        cells = list(map(text_of, cells))
    raw = {cell: _tidied(text_of(cell)) for cell in dict.fromkeys(cells)}
    texts = {text: i for i, text in enumerate(dict.fromkeys(raw.values()))}
    place = {cell: texts[text] for cell, text in raw.items()}
    return list(texts), np.fromiter(map(place.__getitem__, cells), np.int64, len(cells))


def declared_order(column: Column) -> list[str]:
    """The levels of an ordered Arrow dictionary, as of an ordered factor, or else none."""
    if not getattr(getattr(column, "type", None), "ordered", False):
        return []
    return distinct(column.dictionary.tolist())[0]


def text_of(cell: Any) -> str:
    """A cell as text, alike from every format: 7.0 is 7, and a missing value is empty."""
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(float(cell)).removesuffix(".0")
    return "" if cell is None else str(cell)


def _tidied(text: str) -> str:
    """Text in one Unicode form, without extra spaces or a word's final full stop."""
    text = " ".join(unicodedata.normalize("NFKC", text).split())
    return (
        text[:-1] if text[-3:-1].isalpha() and text.endswith(".") and not is_missing(text) else text
    )


def is_gap(text: str) -> bool:
    """Whether a cell among words is a missing value."""
    return is_missing(text) and text.casefold() not in _WORDS_FOR_NOTHING and text != "-"
