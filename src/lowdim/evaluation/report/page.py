"""The interactive report: what goes into its one file, and what it says that it leaves out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lowdim.core import parameters
from lowdim.core.sampling import draw
from lowdim.core.text import counted
from lowdim.core.types import Array
from lowdim.evaluation.explain.effects import Catalog
from lowdim.evaluation.report import traits
from lowdim.evaluation.report.columns import (
    FeatureColumns,
    Values,
    encode,
    given_columns,
    index_of,
    some_rows,
)
from lowdim.evaluation.report.document import Node, Paragraph
from lowdim.evaluation.report.features import choose_features
from lowdim.evaluation.report.geometry import coordinates_kept, encode_map, encode_neighbors
from lowdim.evaluation.report.groups import Groups
from lowdim.evaluation.report.packing import packed, size_of
from lowdim.evaluation.report.palette import OTHER, TRUST, class_colors
from lowdim.evaluation.report.template import assemble
from lowdim.quality.false_gaps import Tear, torn_edges
from lowdim.quality.labels import MOST_CLASSES
from lowdim.quality.neighborhoods import share_nearby
from lowdim.quality.rows import Rows
from lowdim.runtime.parallel import execution_context

MOST_POINTS = 2_000_000  # trades a page's detail against its size and speed
_FULL_MAPS = 4  # more maps than this share the points that so many would hold
# The labels, the given columns and the maps are always held. The features and the neighbours get
# their usual bytes, but only what is left of the page's.
_PAGE_BYTES, _FEATURE_BYTES, _NEIGHBOR_BYTES = 58_000_000, 12_000_000, 12_000_000
_UNNAMED = "The given columns are shown and compared in place of those of X, which have no names."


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


class _Columns(NamedTuple):
    """The shown rows' columns."""

    held: dict[str, Values]  # the labels and the given columns
    features: FeatureColumns  # of X, which are held if there is room
    catalog: Catalog  # what `explain` reads in both
    is_described: bool  # the given columns stand in for an X without names


@dataclass(frozen=True)
class Page:
    """The report of some maps of one subject, with `reading` as its text."""

    subject: Subject
    maps: Mapping[str, Shown]
    reading: Sequence[Node]
    stability: Array | None = None

    def write(
        self, path: str | PathLike[str] | None, columns: Any, title: str, max_points: int
    ) -> str | None:
        """Write the page. Without a path, return it."""
        text = self.text(columns, title, max_points)
        if path is None:
            return text
        Path(path).write_bytes(text.encode("utf-8", "replace"))
        return None

    def text(
        self, columns: Any, title: str, max_points: int, feature_bytes: int = _FEATURE_BYTES
    ) -> str:
        subject, most = self.subject, parameters.integer("max_points", max_points, 100)
        shown = draw(most * _FULL_MAPS // max(len(self.maps), _FULL_MAPS), len(subject.rows), 0)
        with execution_context(subject.n_jobs):
            data = self._data(shown, columns, feature_bytes)
        omissions = list(subject.omissions)
        if len(shown) < len(subject.rows):
            omissions.append(
                f"This page holds a random sample of {len(shown):,} of the {len(subject.rows):,} "
                "rows, and finds neighbours and groups among those. The scores are of all."
            )
        verdicts = {name: map_.verdicts for name, map_ in self.maps.items()}
        reading = [*self.reading, *map(Paragraph, self._notes(data, len(shown)))]
        return assemble(str(title), omissions, verdicts, reading, data)

    def _data(self, shown: Array, columns: Any, feature_bytes: int) -> dict[str, Any]:
        """All that the page's script knows of the `shown` rows."""
        subject, n_rows = self.subject, len(self.subject.rows)
        held, features, catalog, is_described = self._columns(shown, columns)
        rows, neighbors = self._rows(shown)
        sharpest = max(self.maps, key=lambda name: self.maps[name].recall)
        Y = self.maps[sharpest].Y[shown]
        groups = Groups.find(rows, Y, is_sample=len(shown) < n_rows)
        numbers = shown if subject.row_numbers is None else subject.row_numbers[shown]
        data: dict[str, Any] = {
            "rows": packed(numbers),
            "columns": [encode(name, column) for name, column in held.items()],
            "hasLabels": subject.labels is not None,
            "palette": {"classes": class_colors(MOST_CLASSES), "other": OTHER, "trust": TRUST},
            "maps": self._maps(shown, neighbors),
            "stability": None if self.stability is None else packed(self.stability[shown].round(2)),
            **groups.encode(catalog),
        }
        needed = data, traits.encode_catalog(catalog, held, {*features.names})
        room = _PAGE_BYTES - size_of([needed, packed(neighbors[:, 0])])
        chosen = choose_features(
            features,
            lambda count: traits.telling_columns(catalog, Y, groups.labels, count),
            feature_bytes,
            room,
        )
        held |= {name: values for name, (values, _) in chosen.items()}
        data["columns"] += [entry for _, entry in chosen.values()]
        data["traits"] = traits.encode_catalog(catalog, held, {*features.names} - {*chosen})
        data["neighbors"] = encode_neighbors(
            neighbors, min(_PAGE_BYTES - size_of(data), _NEIGHBOR_BYTES)
        )
        data["notes"] = {
            "groups": groups.note(sharpest),
            "features": _UNNAMED
            if is_described
            else _feature_note(len(chosen), features.values.shape[1], subject.n_omitted),
        }
        return data

    def _columns(self, shown: Array, columns: Any) -> _Columns:
        subject, n_rows = self.subject, len(self.subject.rows)
        labels = {} if subject.labels is None else {subject.label_name: subject.labels}
        index = given_columns(index_of(columns) or subject.features.row_names, n_rows)
        own = labels | index | given_columns(columns, n_rows) | labels  # first, and by their name
        held = {name: some_rows(column, shown) for name, column in own.items()}
        blocks = traits.of_columns(columns, shown, excluded=labels)
        # Beside columns that have names, "high column133" would only crowd out what says more.
        unnamed = subject.features.names if blocks and not subject.features.given_names else []
        features = subject.features.subset(shown, without={*held, *unnamed})
        blocks = traits.of_labels({name: held[name] for name in labels}) + blocks
        return _Columns(held, features, Catalog(blocks + traits.of_matrix(features)), bool(unnamed))

    def _rows(self, shown: Array) -> tuple[Rows, Array]:
        """The shown rows, and the neighbours of each among them."""
        if len(shown) == len(self.subject.rows):
            return self.subject.rows, self.subject.neighbors
        rows = self.subject.rows.subset(shown)
        return rows, rows.neighbors(min(self.subject.n_neighbors, len(shown) - 1))

    def _maps(self, shown: Array, neighbors: Array) -> list[dict[str, Any]]:
        places = np.full(len(self.subject.rows), -1)
        places[shown] = np.arange(len(shown))
        entries = []
        for name, map_ in self.maps.items():
            torn = places[torn_edges(map_.tears)]
            entries.append(
                encode_map(name, map_.Y[shown], neighbors, torn[(torn >= 0).all(axis=1)])
            )
        return entries

    def _notes(self, data: dict[str, Any], n_shown: int) -> list[str]:
        """Sentences on how the maps are drawn, and on the columns and neighbours left out."""
        notes, widths = [], {map_.Y.shape[1] for map_ in self.maps.values()}
        if any(map_.tears for map_ in self.maps.values()):
            notes.append("Orange lines join true neighbours across a false gap.")
        if 1 in widths:
            notes.append("A map of one coordinate is piled up like a histogram, at random heights.")
        if max(widths) > (kept := coordinates_kept(n_shown)):
            notes.append(f"This page holds a map's first {kept} coordinates; the scores use all.")
        if (listed := len(data["neighbors"])) < self.subject.n_neighbors:
            notes.append(
                f"A click shows a row's nearest {counted(listed, 'neighbour')}. Its reliability "
                f"rests on {self.subject.n_neighbors}."
            )
        return [*notes, *filter(None, [data["notes"]["features"]])]


def _feature_note(n_held: int, n_kept: int, n_omitted: int) -> str:
    """A sentence on the columns of X that the page lacks, if there are any."""
    if n_held == n_kept and not n_omitted:
        return ""
    which = "the first" if n_held == n_kept else "those that differ most across the map"
    among = f", among the first {n_kept:,}" * bool(n_omitted and n_held < n_kept)
    return (
        f"This page holds {n_held:,} of the {n_kept + n_omitted:,} feature columns"
        f"{f': {which}{among}' * bool(n_held)}. lowdim.explain compares all of them."
    )
