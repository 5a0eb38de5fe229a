"""The roles of columns of numbers: quantities, or else codes, dates and totals."""

from collections.abc import Iterator

import numpy as np

from lowdim.core.types import Array
from lowdim.preprocessing.headings import Hint, hint_of, words
from lowdim.preprocessing.levels import MOST_LEVELS
from lowdim.preprocessing.missing import blanks_may_be_zeros, is_mostly_empty
from lowdim.preprocessing.options import Choices
from lowdim.preprocessing.roles import codes
from lowdim.preprocessing.roles.decision import CODED_CATEGORY, EMPTY, LABEL, MOSTLY_EMPTY, Decision
from lowdim.preprocessing.statistics import (
    are_whole,
    extremes,
    missing_cells,
    sample_of,
    sampled_rows,
)
from lowdim.preprocessing.table import Table
from lowdim.preprocessing.totals import sum_columns


class NumericColumns:
    """A table's columns of numbers, whether it holds them as a matrix or as cells."""

    def __init__(self, table: Table, names: list[str], parsed: dict[str, Array]) -> None:
        self.table, self.names, self._parsed = table, names, parsed

    def values(self, name: str) -> Array:
        """A column's finite values."""
        values = self._parsed[name] if name in self._parsed else self.table.cells(name)
        return values[np.isfinite(values)].astype(np.float64)

    def sample(self) -> Array:
        """Some rows of all of the columns, with NaN for a missing value."""
        rows = sampled_rows(len(self.table), len(self.names))
        held = dict(zip(self.table.numeric, self.table.block.numbers[rows].T, strict=True))
        columns = [held[n] if n in held else self._parsed[n][rows] for n in self.names]
        return sample_of(np.array(columns, np.float64).T)

    def gaps(self) -> dict[str, int]:
        """The number of missing values in each column that has any."""
        gaps = {name: int((~np.isfinite(values)).sum()) for name, values in self._parsed.items()}
        if self.table.block.first_missing:
            columns, counts = np.unique(
                missing_cells(self.table.block.numbers)[1], return_counts=True
            )
            gaps |= {self.table.numeric[j]: int(n) for j, n in zip(columns, counts, strict=True)}
        return {name: gaps[name] for name in self.names if gaps.get(name)}


def roles_of_numbers(columns: NumericColumns, choices: Choices) -> dict[str, Decision]:
    """The decisions for those columns of numbers that are no quantities, or are mostly empty."""
    table, decisions = columns.table, {}
    if not columns.names or choices.metric == "precomputed":
        return {}
    gaps, is_judged = columns.gaps(), not table.is_matrix
    if is_judged:
        sample = columns.sample()
        decisions = dict(_of_codes(columns, sample))
        decisions |= {name: EMPTY for name, count in gaps.items() if count == len(table)}
        left = [j for j, name in enumerate(columns.names) if name not in decisions]
        if not left and len(columns.names) == len(table.names):
            return {}  # there is nothing else to embed
        is_named = [hint_of(columns.names[j]) == "total" for j in left]
        for j in sum_columns(sample[:, left], is_named) if len(left) > 2 else ():
            # Coordinates in a plane also add up, but only a name or counts make that a total.
            if is_named[j] or np.nanmin(sample[:, left]) >= 0:
                decisions[columns.names[left[j]]] = Decision("total", False, "sum of other columns")
    emptied = [n for n in gaps if n not in decisions and is_mostly_empty(gaps[n], len(table))]
    if emptied and choices.missing in ("auto", "nearest"):
        left = [j for j, name in enumerate(columns.names) if name not in decisions]
        if not (is_judged and choices.missing == "auto") or not blanks_may_be_zeros(
            sample[:, left], choices.is_of_abundances
        ):
            decisions |= dict.fromkeys(emptied, Decision("quantity", False, MOSTLY_EMPTY))
    return decisions


def _of_codes(columns: NumericColumns, sample: Array) -> Iterator[tuple[str, Decision]]:
    """Yield the columns of numbers that stand for something else, each with its decision."""
    is_whole, lows = are_whole(sample), extremes(sample)[0]
    is_distinct = (np.diff(np.sort(sample, axis=0), axis=0) == 0).sum(axis=0) == 0
    is_rising = (sample[1:] < sample[:-1]).sum(axis=0) == 0
    # Words and genes have all kinds of names, but their counts are mostly zero.
    is_count = 2 * (sample == 0).sum(axis=0) >= len(sample)
    shuffled = []
    for j, name in enumerate(columns.names):
        hint = hint_of(name) if columns.table.named else None
        if hint == "label":
            yield name, LABEL
        elif not is_count[j] and (
            hint
            or (is_whole[j] and (is_distinct[j] or is_rising[j] or lows[j] >= codes.FIRST_YEAR))
        ):
            values = columns.values(name)
            found = _of_code(name, values, hint, name == columns.table.names[0])
            if found and not hint and codes.is_ranking(values) and (np.diff(values) < 0).any():
                shuffled.append((name, found))
            elif found:
                yield name, found
    if len(shuffled) == 1:  # a table has one order of its own, so several are rankings
        yield from shuffled


def _of_code(name: str, values: Array, hint: Hint | None, is_first: bool) -> Decision | None:
    """The decision for numbers that stand for something else, or None for a quantity."""
    if not len(values):
        return None
    if hint != "identifier" and (what := codes.dating(values, hint)):
        return Decision("date", False, what)
    if (values % 1).any():
        return None
    if what := codes.numbering(values, hint, is_first):
        return Decision("identifier", False, what)
    if hint == "kind" or (hint == "code" and words(name)[-1] == "code"):
        n_levels = len(np.unique(values))
        if 2 < n_levels <= min(MOST_LEVELS, len(values) / 2):
            return CODED_CATEGORY
        if hint == "code" and n_levels > 2:
            return Decision("identifier", False, codes.CODES)
    return None
