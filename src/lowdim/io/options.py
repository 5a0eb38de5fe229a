"""What a user may say about an input. Nothing numeric is imported, so the help can use it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from lowdim.preprocessing.options import Choices, DecimalMark


@dataclass(frozen=True)
class ReadOptions:
    """How a file is written. What is None is found from the file."""

    delimiter: str | None = None
    decimal: DecimalMark | None = None
    encoding: str | None = None
    header: bool | None = None
    skip: int = 0
    sheet: str | None = None


@dataclass(frozen=True)
class ColumnSelection:
    """Which columns to embed and how, and where the labels are."""

    columns: Sequence[str] = ()
    exclude: Sequence[str] = ()
    label: str | None = None
    labels: str | None = None
    preparing: Choices = field(default_factory=Choices)
    may_be_distances: bool = False  # no option says whether the table holds them, or features

    @property
    def distances(self) -> bool:
        return self.preparing.metric == "precomputed"
