"""The choices in preparing a table. Nothing numeric is imported, so the help can use them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

DecimalMark = Literal[".", ","]
Missing = Literal["auto", "nearest", "median", "zero", "drop", "error"]
Scale = Literal["auto", "none", "standard", "robust", "hellinger", "wisconsin"]

# These compare amounts that start at zero, so shifting a column ruins them.
ABUNDANCE_METRICS = (
    *("braycurtis", "canberra", "hellinger", "jensenshannon", "symmetric_kl", "jaccard", "dice"),
    *("sokalsneath", "russellrao", "kulsinski", "yule", "matching", "rogerstanimoto"),
    "sokalmichener",
)
POSITION_METRICS = ("haversine", "poincare")  # these read a row as a place, which any scale moves
# These weigh the columns themselves, or by parameters that are in the table's own units.
_WEIGHING_METRICS = (
    "seuclidean",
    "standardised_euclidean",
    "mahalanobis",
    "hamming",
    "precomputed",
)
ABUNDANCE_SCALES = ("hellinger", "wisconsin")


@dataclass(frozen=True)
class Choices:
    """What a user asked of a table's preparation."""

    chosen: Collection[str] = frozenset()  # if there are any, just these are embedded
    carried: Mapping[str, str] = field(default_factory=dict)  # never embedded, each for a reason
    missing: Missing = "auto"
    scale: Scale = "auto"
    metric: str = "euclidean"
    pca: int | None = None
    seed: int = 0

    @property
    def is_of_abundances(self) -> bool:
        """Whether the metric or the scale says that the numbers are amounts, as of species."""
        return self.metric in ABUNDANCE_METRICS or self.scale in ABUNDANCE_SCALES

    @property
    def weighs_columns(self) -> bool:
        """Whether columns get one scale, without which a category has no weight beside a number."""
        if self.scale == "auto":
            return self.metric not in (*ABUNDANCE_METRICS, *POSITION_METRICS, *_WEIGHING_METRICS)
        return self.scale in ("standard", "robust")
