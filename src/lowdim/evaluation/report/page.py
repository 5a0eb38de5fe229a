"""The interactive report: one HTML file that holds its data, its script and Plotly."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from importlib.resources import files
from os import PathLike
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

import numpy as np

from lowdim.core import parameters
from lowdim.core.maps import standardized
from lowdim.core.types import Array
from lowdim.evaluation.report.columns import Values, encode, given_columns, packed
from lowdim.evaluation.report.document import Node, as_html
from lowdim.evaluation.report.palette import TRUST
from lowdim.quality.false_gaps import Tear, torn_edges
from lowdim.quality.labels import classes_or_values
from lowdim.quality.neighborhoods import share_nearby
from lowdim.quality.rows import Rows
from lowdim.runtime.parallel import execution_context

MOST_POINTS = 100_000  # trades a page's detail against its size and speed
_FULL_MAPS = 4  # more maps than this share the points that so many would hold


@dataclass(frozen=True)
class Subject:
    """What an evaluation keeps of the data, to find neighbours and to describe rows."""

    rows: Rows
    n_neighbors: int
    labels: Values | None
    label_name: str
    features: list[tuple[str, Array]]
    n_omitted: int  # features that are not kept
    n_jobs: int | None
    row_numbers: Array | None = None  # as a file counts them; by default, positions from 0

    @cached_property
    def neighbors(self) -> Array:
        return self.rows.neighbors(self.n_neighbors)

    def reliability(self, Y: Array) -> Array:
        with execution_context(self.n_jobs):
            return share_nearby(Y, self.neighbors)


class Shown(NamedTuple):
    """A map on the page, with the tears that are drawn over it."""

    Y: Array
    tears: list[Tear]


def write_page(
    path: str | PathLike[str] | None,
    subject: Subject,
    maps: Mapping[str, Shown],
    nodes: Sequence[Node],
    columns: Any,
    title: str,
    max_points: int,
    stability: Array | None = None,
) -> str | None:
    """Write the report of some maps, with `nodes` as its text. Without a path, return it."""
    from plotly.offline import get_plotlyjs

    n_rows, most = len(subject.rows), parameters.integer("max_points", max_points, 100)
    # In random order, so that no class hides another just by coming last in the file.
    shown = np.random.default_rng(0).permutation(n_rows)
    shown = shown[: most * _FULL_MAPS // max(len(maps), _FULL_MAPS)]
    data = {
        "columns": [encode(name, values, shown) for name, values in _columns(subject, columns)],
        "hasLabels": subject.labels is not None,
        "trustColors": TRUST,
        "stability": None if stability is None else packed(stability[shown], "f4"),
        **_geometry(subject, maps, shown),
    }
    assets = files("lowdim.evaluation.report")
    page = Template((assets / "page.html").read_text("utf-8")).substitute(
        title=escape(str(title)),
        kind="comparison" if len(maps) > 1 else "single",
        notes=escape(" ".join(_notes(subject, maps, len(shown)))),
        reading=as_html(nodes),
        style=(assets / "page.css").read_text("utf-8"),
        plotly=get_plotlyjs(),
        data=json.dumps(data).replace("<", "\\u003c"),  # so that no text can end the script
        script="\n".join((assets / name).read_text("utf-8") for name in ("data.js", "page.js")),
    )
    if path is None:
        return page
    Path(path).write_bytes(page.encode("utf-8", "replace"))
    return None


def _columns(subject: Subject, given: Any) -> list[tuple[str, Values]]:
    """The columns to colour by: the labels, the given ones, and then the features."""
    n_rows = len(subject.rows)
    columns = given_columns(given, n_rows)
    if subject.labels is not None:
        others = [column for column in columns if column[0] != subject.label_name]
        columns = [(subject.label_name, subject.labels), *others]
    names = {name for name, _ in columns}
    return columns + [
        (name, classes_or_values(values, n_rows, name))
        for name, values in subject.features
        if name not in names
    ]


def _geometry(subject: Subject, maps: Mapping[str, Shown], shown: Array) -> dict[str, Any]:
    """The page's data on the `shown` rows: positions, reliability, numbers and neighbours."""
    entries = []
    with execution_context(subject.n_jobs):
        if len(shown) == len(subject.rows):
            neighbors = np.r_[np.argsort(shown), -1][subject.neighbors[shown]]
        else:
            neighbors = subject.rows.subset(shown).neighbors(
                min(subject.n_neighbors, len(shown) - 1)
            )
        places = np.full(len(subject.rows), -1)
        places[shown] = np.arange(len(shown))
        for name, (Y, tears) in maps.items():
            torn = places[torn_edges(tears)]
            torn = torn[(torn >= 0).all(axis=1)]
            drawn = standardized(Y[shown])
            # One coordinate is spread out at random, so that its points do not hide each other.
            y = drawn[:, 1] if Y.shape[1] > 1 else np.random.default_rng(0).random(len(shown)) / 5
            entries.append(
                {
                    "name": name,
                    "x": packed(drawn[:, 0], "f4"),
                    "y": packed(y, "f4"),
                    "reliability": packed(share_nearby(drawn, neighbors), "f4"),
                    "torn": packed(torn, "i4"),
                }
            )
    numbers = shown if subject.row_numbers is None else subject.row_numbers[shown]
    return {"maps": entries, "rows": packed(numbers, "i4"), "neighbors": packed(neighbors, "i4")}


def _notes(subject: Subject, maps: Mapping[str, Shown], n_shown: int) -> list[str]:
    """Sentences on what the page leaves out."""
    notes, widths = [], {Y.shape[1] for Y, _ in maps.values()}
    if n_shown < len(subject.rows):
        notes.append(
            f"This page draws a random sample of {n_shown:,} of the {len(subject.rows):,} rows, "
            "and finds neighbours among those. The scores are those of the whole map."
        )
    if any(tears for _, tears in maps.values()):
        notes.append("Orange lines join true neighbours across a false gap.")
    if max(widths) > 2:
        notes.append("Only the first two coordinates are drawn, but the scores use all.")
    if 1 in widths:
        notes.append("In a map of one coordinate, the height of a point means nothing.")
    if subject.n_omitted:
        notes.append(f"The last {subject.n_omitted:,} feature columns are left out of this page.")
    return notes
