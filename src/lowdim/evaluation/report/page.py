"""What a report is made from: the data that was evaluated, its maps, and the text about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from lowdim.core.types import Array
from lowdim.evaluation.report.columns import FeatureColumns, Values
from lowdim.evaluation.report.document import Node
from lowdim.quality.false_gaps import Tear
from lowdim.quality.neighborhoods import share_nearby
from lowdim.quality.rows import Rows
from lowdim.runtime.parallel import execution_context


@dataclass(frozen=True)
class Subject:
    """What an evaluation keeps of the data, to find neighbours and to describe rows."""

    rows: Rows
    n_neighbors: int
    labels: Values | None
    label_name: str
    features: FeatureColumns
    n_omitted: int  # features that are not kept
    n_jobs: int | None
    seed: int  # of the samples that are scored, and tested for groups
    row_numbers: Array | None = None  # as a file counts them; by default, positions from 0
    omissions: Sequence[str] = ()  # sentences on the table's rows that are not among these

    @cached_property
    def neighbors(self) -> Array:
        return self.rows.neighbors(self.n_neighbors)

    def reliability(self, Y: Array) -> Array:
        with execution_context(self.n_jobs):
            return share_nearby(Y, self.neighbors)


class Shown(NamedTuple):
    """A map on the page, with the tears that are drawn over it and the verdicts beside it."""

    Y: Array
    tears: list[Tear]
    verdicts: list[Node]
    recall: float  # the groups are sought in the map where it is highest


class Page(NamedTuple):
    """Some maps of one subject, with `reading` as their text."""

    subject: Subject
    maps: Mapping[str, Shown]
    reading: Sequence[Node]
    stability: Array | None = None
