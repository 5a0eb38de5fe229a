"""The row of a file of labels that a key gives each row of a table."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

import numpy as np

from lowdim.core.text import counted
from lowdim.io.keys.fields import MOST, Field
from lowdim.io.keys.pairing import Pair

ABSENT, AMBIGUOUS = -1, -2  # in place of a row
_SHOWN, _SHOWN_LENGTH = 4, 40  # how many values a message shows, and how much of each
_Key = tuple[Hashable, ...]


class Match:
    """The outcome of joining on one column, or on several together."""

    def __init__(self, pairs: Sequence[Pair], labels: list[str]) -> None:
        self.pairs, self.labels = pairs, labels
        self._own, self._other = [p.own for p in pairs], [p.other for p in pairs]
        exact = self._index(_texts(self._own))
        self.rows = np.array([exact.get(key, ABSENT) for key in _texts(self._other)])
        if (self.rows == ABSENT).any():
            self._match_folded()

    @property
    def is_complete(self) -> bool:
        return bool((self.rows >= 0).all())

    @property
    def names(self) -> tuple[str, ...]:
        """The table's names for the key's columns."""
        return tuple(field.name for field in self._other)

    @cached_property
    def is_distinct(self) -> bool:
        """Whether nearly every row of the labels has a key of its own."""
        return len(set(_texts(self._own))) >= MOST * len(self.labels)

    def fault(self, path: str, table: str) -> str:
        """Why the join is not complete, with some of the keys."""
        own, other = _texts(self._own), _texts(self._other)
        if len(absent := np.flatnonzero(self.rows == ABSENT)):
            wanted = set(_keys(self._other))
            unused = [t for t, key in zip(own, _keys(self._own), strict=True) if key not in wanted]
            return (
                f"{path} has no label for {counted(len(absent), 'row')} of {table}, whose "
                f"{titled(self._other)} is {shown(other[i] for i in absent)}."
            ) + f" Its own {titled(self._own)} has {shown(unused)} instead." * bool(unused)
        ambiguous = np.flatnonzero(self.rows == AMBIGUOUS)
        first = _keys(self._other)[ambiguous[0]]
        rivals = [(self.labels[i],) for i, key in enumerate(_keys(self._own)) if key == first]
        return (
            f"{path} has different labels for the same {titled(self._own)}: "
            f"{shown(other[i] for i in ambiguous)}. The first has {shown(rivals)}. "
            "Keep one row for each, or give both files a column that tells the rows apart."
        )

    def _index(self, keys: list[_Key]) -> dict[_Key, int]:
        """A row for each key. One that repeats with the same label is as good as a single one."""
        rows: dict[_Key, int] = {}
        for i, key in enumerate(keys):
            first = rows.setdefault(key, i) if any(part != "" for part in key) else AMBIGUOUS
            if first != AMBIGUOUS and self.labels[first] != self.labels[i]:
                rows[key] = AMBIGUOUS
        return rows

    def _match_folded(self) -> None:
        """Match the rows that no key spells exactly."""
        index, keys, texts = self._index(_keys(self._own)), _keys(self._other), _texts(self._other)
        spellings = defaultdict(set)
        for key, text in zip(keys, texts, strict=True):
            spellings[key].add(text)
        # Where each row has a key of its own, a1 beside A1 is another thing, not another spelling.
        is_one_each = len(set(texts)) == len(texts) and len(spellings) >= MOST * len(texts)
        for i in np.flatnonzero(self.rows == ABSENT):
            if not is_one_each or len(spellings[keys[i]]) == 1:
                self.rows[i] = index.get(keys[i], ABSENT)


def titled(fields: Sequence[Field]) -> str:
    """The names of a key's columns, for a message."""
    return " and ".join(repr(field.name) if field.name else "row name" for field in fields)


def shown(keys: Iterable[_Key]) -> str:
    """The first few different keys, for a message."""
    distinct = list(dict.fromkeys(keys))
    some = ["/".join(repr(str(part)[:_SHOWN_LENGTH]) for part in key) for key in distinct[:_SHOWN]]
    return ", ".join(some) + f" and {len(distinct) - _SHOWN:,} more" * (len(distinct) > _SHOWN)


def _texts(fields: list[Field]) -> list[_Key]:
    return list(zip(*(field.texts for field in fields), strict=True))


def _keys(fields: list[Field]) -> list[_Key]:
    return list(zip(*(field.keys for field in fields), strict=True))
