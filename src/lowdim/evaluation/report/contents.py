"""What goes into the report's one file, and what the page says that it leaves out."""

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
from lowdim.evaluation.report.document import Paragraph
from lowdim.evaluation.report.features import choose_features
from lowdim.evaluation.report.geometry import coordinates_kept, encode_map, encode_neighbors
from lowdim.evaluation.report.groups import Groups
from lowdim.evaluation.report.packing import packed, size_of
from lowdim.evaluation.report.page import Page
from lowdim.evaluation.report.palette import OTHER, TRUST, class_colors
from lowdim.evaluation.report.template import assemble
from lowdim.quality.false_gaps import torn_edges
from lowdim.quality.labels import MOST_CLASSES
from lowdim.quality.rows import Rows
from lowdim.runtime.parallel import execution_context

_FULL_MAPS = 4  # more maps than this share the points that so many would hold
# The labels, the given columns and the maps are always held. The features and the neighbours get
# their usual bytes, but only what is left of the page's.
_PAGE_BYTES, _FEATURE_BYTES, _NEIGHBOR_BYTES = 58_000_000, 12_000_000, 12_000_000
_INLINE_BYTES = 2_000_000  # of the features in a notebook, whose file must stay quick to save
_UNNAMED = "The given columns stand in for X's, which have no names."


class _Columns(NamedTuple):
    """The shown rows' columns."""

    held: dict[str, Values]  # the labels and the given columns
    features: FeatureColumns  # of X, which are held if there is room
    catalog: Catalog  # what `explain` reads in both
    is_described: bool  # the given columns stand in for an X without names


def page_text(page: Page, columns: Any, title: str, max_points: int, is_inline: bool) -> str:
    """The whole file."""
    subject, most = page.subject, parameters.integer("max_points", max_points, 100)
    shown = draw(most * _FULL_MAPS // max(len(page.maps), _FULL_MAPS), len(subject.rows), 0)
    with execution_context(subject.n_jobs):
        data = _data(page, shown, columns, _INLINE_BYTES if is_inline else _FEATURE_BYTES)
    omissions = list(subject.omissions)
    if len(shown) < len(subject.rows):
        omissions.append(
            f"This page holds a random sample of {len(shown):,} of the {len(subject.rows):,} "
            "rows, and finds neighbours and groups among those. The scores are of all."
        )
    verdicts = {name: map_.verdicts for name, map_ in page.maps.items()}
    reading = [*page.reading, *map(Paragraph, _notes(page, data, len(shown)))]
    return assemble(str(title), omissions, verdicts, reading, data)


def _data(page: Page, shown: Array, columns: Any, feature_bytes: int) -> dict[str, Any]:
    """All that the page's script knows of the `shown` rows."""
    subject, n_rows = page.subject, len(page.subject.rows)
    held, features, catalog, is_described = _columns(page, shown, columns)
    rows, neighbors = _rows(page, shown)
    sharpest = max(page.maps, key=lambda name: page.maps[name].recall)
    Y = page.maps[sharpest].Y[shown]
    groups = Groups.find(rows, Y, subject.seed, is_sample=len(shown) < n_rows)
    numbers = shown if subject.row_numbers is None else subject.row_numbers[shown]
    data: dict[str, Any] = {
        "rows": packed(numbers),
        "columns": [encode(name, column) for name, column in held.items()],
        "hasLabels": subject.labels is not None,
        "palette": {"classes": class_colors(MOST_CLASSES), "other": OTHER, "trust": TRUST},
        "maps": _maps(page, shown, neighbors),
        "stability": None if page.stability is None else packed(page.stability[shown].round(2)),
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


def _columns(page: Page, shown: Array, columns: Any) -> _Columns:
    subject, n_rows = page.subject, len(page.subject.rows)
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


def _rows(page: Page, shown: Array) -> tuple[Rows, Array]:
    """The shown rows, and the neighbours of each among them."""
    if len(shown) == len(page.subject.rows):
        return page.subject.rows, page.subject.neighbors
    rows = page.subject.rows.subset(shown)
    return rows, rows.neighbors(min(page.subject.n_neighbors, len(shown) - 1))


def _maps(page: Page, shown: Array, neighbors: Array) -> list[dict[str, Any]]:
    places = np.full(len(page.subject.rows), -1)
    places[shown] = np.arange(len(shown))
    entries = []
    for name, map_ in page.maps.items():
        torn = places[torn_edges(map_.tears)]
        entries.append(encode_map(name, map_.Y[shown], neighbors, torn[(torn >= 0).all(axis=1)]))
    return entries


def _notes(page: Page, data: dict[str, Any], n_shown: int) -> list[str]:
    """Sentences on how the maps are drawn, and on the columns and neighbours left out."""
    notes, widths = [], {map_.Y.shape[1] for map_ in page.maps.values()}
    if any(map_.tears for map_ in page.maps.values()):
        notes.append("Orange lines join true neighbours across a false gap.")
    if 1 in widths:
        notes.append("A map of one coordinate is piled up like a histogram, at random heights.")
    if max(widths) > (kept := coordinates_kept(n_shown)):
        notes.append(f"This page holds a map's first {kept} coordinates; the scores use all.")
    if (listed := len(data["neighbors"])) < page.subject.n_neighbors:
        notes.append(
            f"A click shows a row's nearest {counted(listed, 'neighbour')}. Its reliability "
            f"rests on {page.subject.n_neighbors}."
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
