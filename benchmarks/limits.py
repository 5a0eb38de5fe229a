"""Hold the default maps to limits of shape, and update their table in docs/performance.md."""

import sys
import warnings
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

import lowdim
from benchmarks import record, shapes
from benchmarks.rare import group_recalls, off_a_subspace

SEEDS = range(12)


@cache
def mapped(method: str, shape: str, seed: int) -> tuple[np.ndarray, slice]:
    X, continuous = getattr(shapes, shape)(seed)
    return getattr(lowdim, method)().fit_transform(X), continuous


def tear(method: str, shape: str, seed: int) -> float:
    Y, continuous = mapped(method, shape, seed)
    return shapes.tear(Y[continuous])


def fill(method: str, shape: str, seed: int) -> float:
    return shapes.fill(mapped(method, shape, seed)[0])


def rare_recall(_: str, rows: str, seed: int) -> float:
    """The recall of the worst planted group, in the graph or for its new rows."""
    X, groups, queries = off_a_subspace(int(rows.split()[0].replace(",", "")), seed=seed)
    return np.min(group_recalls(lowdim.neighbor_graph(X), X, groups, queries))


class Limit(NamedTuple):
    method: str
    data: str
    score: Callable[[str, str, int], float]
    summary: str  # of the seeds
    bound: float  # an upper one for tears, and otherwise a lower one


SUMMARIES = {"median": np.median, "least": np.min, "second largest": lambda x: np.sort(x)[-2]}
LIMITS = [
    *(
        limit
        for method in ("UMAP", "TSNE", "FaithfulMap")
        for limit in (
            Limit(method, "tree", tear, "median", 0.05),
            Limit(method, "line", tear, "median", 0.02),
            Limit(method, "atlas", tear, "second largest", 0.15),
            Limit(method, "atlas", fill, "least", 0.03),
            Limit(method, "strays", fill, "least", 0.05),
        )
    ),
    Limit("neighbor_graph", "20,000 rows", rare_recall, "least", 0.9),
    Limit("neighbor_graph", "100,000 rows", rare_recall, "least", 0.9),
]


def table_row(limit: Limit) -> str:
    values = [limit.score(limit.method, limit.data, seed) for seed in SEEDS]
    value, is_upper = SUMMARIES[limit.summary](values), limit.score is tear
    is_missed = value > limit.bound if is_upper else value < limit.bound
    return (
        f"| `{limit.method}` | {limit.data} | {limit.score.__name__.replace('_', ' ')} "
        f"| {min(values):.3f} to {max(values):.3f} | {limit.summary} {value:.3f} "
        f"| {'≤' if is_upper else '≥'} {limit.bound}{', **missed**' * bool(is_missed)} |"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    lines = ["| Of | Data | Score | Over the seeds | Judged by | Limit |", "|---" * 6 + "|"]
    for limit in LIMITS:
        lines.append(table_row(limit))
        print(lines[-1], flush=True)
    record.replace_section("shape", lines)
    sys.exit("A limit is missed." if any("missed" in line for line in lines) else 0)
