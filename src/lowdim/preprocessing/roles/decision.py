"""What was decided about a column."""

from typing import Literal, NamedTuple

Role = Literal[
    "quantity",
    "category",
    "ordered",
    "truth",
    "identifier",
    "date",
    "text",
    "total",
    "empty",
    "other",
]


class Decision(NamedTuple):
    """What a column is, and whether it is embedded."""

    role: Role
    is_embedded: bool
    reason: str  # a few words, as the summary gives them


QUANTITY = Decision("quantity", True, "numbers")
MOSTLY_EMPTY, NEARLY_NUMBERS = "mostly empty", "not plain numbers"
LONG_KEYS = "keys of a long table"
CATEGORY = Decision("category", True, "categories")
CODED_CATEGORY = Decision("category", True, "numbered categories")
ORDERED = Decision("ordered", True, "ordered answers")
TRUTH = Decision("truth", True, "truth values")
EMPTY = Decision("empty", False, "empty")
LABEL = Decision("other", False, "named as a label")


def numeric_columns(decisions: dict[str, Decision]) -> list[str]:
    """The embedded columns that are read as numbers."""
    return [
        name for name, found in decisions.items() if found.is_embedded and found.role == "quantity"
    ]
