"""How each column is read, from the role that it has in an embedding."""

import re
from collections.abc import Collection, Mapping
from typing import Literal

import numpy as np

from lowdim.evaluation.explain.dates import are_timestamps
from lowdim.evaluation.explain.tables import split
from lowdim.evaluation.explain.words import are_phrases
from lowdim.preprocessing.levels import MOST_LEVELS, is_gap, text_of
from lowdim.preprocessing.numbers import numbers, strays
from lowdim.preprocessing.options import Choices
from lowdim.preprocessing.roles.codes import CODES
from lowdim.preprocessing.roles.decide import decide
from lowdim.preprocessing.roles.decision import LABEL, LONG_KEYS, NEARLY_NUMBERS, Decision
from lowdim.preprocessing.table import Table

Reading = Literal["numbers", "levels", "dates", "text", "measures"]
NOT_CHOSEN, CLUSTERING = "not chosen", "a clustering"
_CLUSTERINGS = re.compile(r"^(leiden|louvain)|(^|[_. ])clusters?(_\d+)?$", re.I)
_FIRST_ROWS = 5000  # enough to see what a column holds


def readings_of(
    table: Table, chosen: Collection[str], excluded: Mapping[str, str]
) -> tuple[dict[str, Reading], dict[str, str]]:
    """How to read each column that can set rows apart, and the reason for each of the others.

    Dates, free text and totals are not embedded, but do describe a group. Identifiers and codes
    are read only if they are `chosen`, or are all that the table has.
    """
    unread = {name: NOT_CHOSEN for name in table.names if chosen and name not in chosen}
    unread |= excluded
    is_asked = bool(chosen) or len(table.names) == 1
    readings: dict[str, Reading] = {}
    choices = Choices(carried=unread, missing="drop")
    for name, decision in (pair for own in split(table) for pair in decide(own, choices).items()):
        if name in unread:
            continue
        is_variable = table.is_matrix and name not in table.block.carried  # such as a word
        if not is_asked and not is_variable and _CLUSTERINGS.search(name):
            unread[name] = CLUSTERING  # "cluster 3" says nothing about what the rows are
        elif how := _reading(table, name, decision, is_asked):
            readings[name] = how
        else:
            unread[name] = decision.reason
    return readings, {name: why for name, why in unread.items() if why != NOT_CHOSEN}


def _reading(table: Table, name: str, decision: Decision, is_asked: bool) -> Reading | None:
    if decision.role in ("quantity", "total"):
        return "numbers"
    if decision.role == "category" and len(table.names) == 1:  # a list of texts that repeat
        texts = list(map(text_of, table.cells(name)[:_FIRST_ROWS].tolist()))
        return "text" if are_phrases(texts) else "levels"
    if decision.role in ("category", "ordered", "truth"):
        return "levels"
    if decision.role == "empty":
        return None
    if decision.reason == NEARLY_NUMBERS:
        return "measures"
    if decision.role == "text":
        return "text"
    cells = table.cells(name)[:_FIRST_ROWS].tolist()
    values = numbers(cells, table.decimal)
    holds_numbers = not np.isnan(values).all() and not strays(cells, values)
    if decision.role == "date":
        return "numbers" if holds_numbers and not are_timestamps(values) else "dates"
    texts = [text for text in map(text_of, cells) if not is_gap(text)]
    n_levels = len(set(texts))
    if not is_asked and decision is not LABEL and decision.reason != LONG_KEYS:
        return "text" if are_phrases(texts) and decision.reason != CODES else None
    are_levels = n_levels <= min(MOST_LEVELS, len(texts) / 2) or decision.reason == CODES
    if holds_numbers:
        return "levels" if are_levels and not (values % 1 > 0).any() else "numbers"
    return "levels" if are_levels else "text"
