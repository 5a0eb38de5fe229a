"""A table's columns on its map: as colours, and as arrows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib import patheffects
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgba_array
from matplotlib.text import Text

from lowdim.core import parameters
from lowdim.core.errors import InputError
from lowdim.core.maps import check_map
from lowdim.core.types import Array
from lowdim.evaluation.explain.effects import Catalog, Feature
from lowdim.evaluation.explain.envfit import Arrow, Centroids, envfit
from lowdim.evaluation.explain.explain import chosen_features
from lowdim.evaluation.explain.grouping import Grouping
from lowdim.evaluation.explain.leading import leading_features
from lowdim.evaluation.explain.names import shortened
from lowdim.evaluation.explain.tables import as_table, take_rows
from lowdim.evaluation.report.palette import OTHER, TRUST
from lowdim.plot.canvas import dot_size, draw_map
from lowdim.plot.coloring import Coloring, drawable
from lowdim.plot.maps import scatter
from lowdim.preprocessing.table import Table
from lowdim.quality.labels import Classes
from lowdim.runtime.parallel import execution_context

_PANELS_ACROSS = 3
_BAR = 1.03, 0.15, 0.035, 0.7  # a colour bar's corner and size, as shares of its panel
_MOST_LEVELS = 8  # of a category, in a panel's legend or as centroids
_TAILS = 0.02  # the share of rows past each end of a colour bar, if they would swamp it
_FILL = 0.75  # of the way to the map's edge that the arrows reach, as in vegan
_INK, _LEVEL_INK = "#222222", "#8a3b00"
_HALO = [patheffects.withStroke(linewidth=2.5, foreground="white")]  # to show on dark dots
_LONGEST_LABEL = 30  # characters
_SHIFTS = [0, *(side * lines for lines in range(1, 9) for side in (1, -1))]  # tried for a label


def top_columns(
    Y: Any,
    table: Any,
    labels: Any = None,
    *,
    n_columns: int = 6,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    axes: Any = None,
) -> Array:
    """Draw a map several times, coloured by each of the columns that best account for it.

    Parameters
    ----------
    Y : array or data frame of shape (n_rows, n_components)
        The map. Its first two coordinates are drawn. Rows with NaN are left out.
    table : data frame, array, sparse matrix, AnnData, dict of columns or list of texts
        The rows, as `lowdim.explain` takes them.
    labels : array-like of shape (n_rows,), str or Clusters, optional
        With groups, the panels show the top trait of each, from the largest on. Without, they show
        the columns, genes or words that differ most between regions of the map.
    n_columns : int, default=6
        The most panels to draw.
    columns : list of str, optional
        Choose among just these columns.
    exclude : list of str, optional
        Leave these out.
    axes : array-like of matplotlib.axes.Axes, optional
        The axes to draw on, which also limit the number of panels. By default, a new figure's.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The axes of each panel.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Y = np.random.default_rng(0).random((200, 2))
    >>> table = {"noise": np.random.default_rng(1).random(200), "ring": np.hypot(*(Y - 0.5).T)}
    >>> [ax.get_title() for ax in top_columns(Y, table, axes=Figure().subplots(1, 2))]
    ['ring', 'noise']
    """
    count, rows = parameters.integer("n_columns", n_columns), as_table(table)
    Y, grouping = _checked(Y, rows), None
    placed = np.flatnonzero(~np.isnan(Y).any(axis=1))
    if labels is not None:
        grouping = Grouping.from_input(labels, rows, table)
        grouping = replace(grouping, codes=grouping.codes[placed], values=grouping.values[placed])
    Y, rows = Y[placed], take_rows(rows, placed)
    with execution_context():
        catalog = Catalog(chosen_features(rows, grouping, columns, exclude)[0])
        count = count if axes is None else min(count, np.size(axes))
        features = leading_features(catalog, Y, grouping, count)
    if not features:
        raise InputError("No column of the table varies, so there is nothing to colour by.")
    colorings = list(map(_coloring, features))
    if axes is None:
        down = -(-len(features) // _PANELS_ACROSS)
        across, key = -(-len(features) // down), max(c.key_inches for c, _ in colorings)
        figure = plt.figure(figsize=((3.4 + key) * across, 3.6 * down), layout="constrained")
        axes = [figure.add_subplot(down, across, i + 1) for i in range(len(features))]
    axes = np.ravel(axes)[: len(features)]
    for (block, place, _), (coloring, cut), ax in zip(features, colorings, axes, strict=True):
        title = shortened(block.columns[0] if block.kind == "level" else block.title(place))
        draw_map(Y, coloring, title, dot_size(len(Y)) * 0.7, bool(coloring.names), ax)
        ax.set(xticks=[], yticks=[], xlabel="", ylabel="")
        if coloring.scale is not None:
            # Inset, since the layout would put a bar beyond the other panels' legends.
            bar = ax.figure.colorbar(coloring.scale, ax.inset_axes(_BAR), extend=cut)
            bar.set_label(coloring.title)
            bar.outline.set_visible(False)
            if block.spell:
                ticks = np.linspace(bar.vmin, bar.vmax, 3)
                bar.set_ticks(ticks, labels=list(map(block.spell, ticks)))
    return axes


def arrows(
    Y: Any,
    table: Any,
    color: Any = None,
    *,
    n_columns: int = 8,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    title: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw a table's columns on an ordination, as vegan's `envfit` does.

    A quantity is regressed on the two coordinates. Its arrow points where it rises fastest, its
    length is proportional to the correlation, and its label gives R². A category's levels are drawn
    at their centroids. Arrows assume a straight trend, so for t-SNE or UMAP prefer `top_columns`.

    Parameters
    ----------
    Y : array or data frame of shape (n_rows, n_components)
        The map. Its first two coordinates are fitted and drawn. Rows with NaN are left out.
    table : data frame, array, sparse matrix, AnnData, dict of columns or list of texts
        The columns to fit, which need not have been embedded. Each is fitted without its gaps.
    color : array-like of shape (n_rows,), optional
        Text, and whole numbers that repeat, are classes. Other numbers get a colour bar.
    n_columns : int, default=8
        The most columns to draw. Those with the best fit are chosen.
    columns : list of str, optional
        Choose among just these columns.
    exclude : list of str, optional
        Leave these out.
    title : str, optional
        The title of the axes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Y = np.random.default_rng(0).random((50, 2))
    >>> ax = arrows(Y, {"depth": 3 * Y[:, 0] + Y[:, 1]}, ax=Figure().subplots())
    >>> [text.get_text() for text in ax.texts if text.get_text()]
    ['depth (R² 1.00)']
    """
    count, rows = parameters.integer("n_columns", n_columns), as_table(table)
    Y = _checked(Y, rows)
    if Y.shape[1] < 2 or (ax is not None and ax.name == "3d"):
        raise InputError("Arrows need a map of at least 2 coordinates, on flat axes.")
    with execution_context():
        fits = envfit(Y, chosen_features(rows, None, columns, exclude, False)[0], count)
    if not fits:
        raise InputError("No column can be fitted: each is constant, or known in too few rows.")
    ax = scatter(Y, color, title=title, ax=ax)
    labels = _draw_arrows(ax, Y, [fit for fit in fits if isinstance(fit, Arrow)])
    for fit in fits:
        labels += _draw_centroids(ax, fit) if isinstance(fit, Centroids) else []
    _part(ax, labels)
    return ax


def _checked(Y: Any, table: Table) -> Array:
    """The map's first two coordinates."""
    Y = check_map(Y, len(table), with_nan=True)[:, :2]
    if np.count_nonzero(~np.isnan(Y).any(axis=1)) < 2:
        raise InputError("Y must give a position to at least 2 rows.")
    return Y


def _coloring(feature: Feature) -> tuple[Coloring, str]:
    """A panel's colours, and at which ends its colour bar stops short of the values."""
    block, place, _ = feature
    if block.kind in ("level", "ordered"):
        return _of_levels(feature), "neither"
    values = block.column(place)
    known = values[~np.isnan(values)]
    has_gaps = len(known) < len(values)
    if np.isin(known, (0, 1)).all():
        names = ("yes", "no") if block.are_indicators else ("1", "0")
        colors = to_rgba_array([TRUST[0], OTHER, TRUST[3]])
        shades = np.where(np.isnan(values), 2, values == 0)
        return Coloring(colors, shades, "", names + ("(none)",) * has_gaps), "neither"
    # Among the values that differ from the median, or a rare gene's whole range would be a tail.
    middle, least, most = np.median(known), known.min(), known.max()
    low, high = np.quantile(known[known != middle], [_TAILS, 1 - _TAILS], method="nearest")
    low, high = min(low, middle), max(high, middle)
    is_swamped = max(low - least, most - high) > (high - low) / 2
    is_low, is_high = is_swamped and low > least, is_swamped and high < most
    values = values.clip(low if is_low else least, high if is_high else most)
    cut = ("neither", "min", "max", "both")[int(is_low) + 2 * int(is_high)]
    coloring = Coloring.from_values(values, len(values))
    if least == 0 and (middle == 0 or block.kind == "count"):  # so that where it occurs stands out
        shades = np.where(values == 0, len(coloring.colors) - 1, coloring.shades)
        coloring = replace(coloring, shades=shades, title="grey is 0" + " or a gap" * has_gaps)
    return coloring, cut


def _of_levels(feature: Feature) -> Coloring:
    """Colours for the level that stands out and the largest others, or a ramp for ordered ones."""
    names, codes = feature.block.as_levels()
    if feature.block.kind == "ordered":
        ramp = plt.get_cmap("viridis")(np.linspace(0, 1, len(names)))
        names = [*names, *["(none)"] * bool((codes < 0).any())]
        return Coloring(np.r_[ramp, to_rgba_array(OTHER)], codes % (len(ramp) + 1), "", (*names,))
    sizes = Classes(tuple(names), codes).sizes
    sizes[feature.place] = len(codes)
    shown = np.sort(np.argsort(-sizes, kind="stable")[:_MOST_LEVELS])
    places = np.full(len(names) + 1, -1)
    places[shown] = range(len(shown))
    coloring = Coloring.from_values(Classes(tuple(names[i] for i in shown), places[codes]), 0)
    if len(shown) == len(names):
        return coloring
    return replace(coloring, names=(*coloring.names[: len(shown)], "(others)"))


def _draw_arrows(ax: Any, Y: Array, fits: list[Arrow]) -> list[Any]:
    """Draw arrows from the map's centre, all on one scale, and return their labels."""
    if not fits:
        return []
    Y = Y[~np.isnan(Y).any(axis=1)]
    centre, heads = Y.mean(axis=0), np.array([f.direction * f.r_squared**0.5 for f in fits])
    room = np.where(heads > 0, Y.max(axis=0) - centre, centre - Y.min(axis=0))
    room = np.maximum(room, np.ptp(Y, axis=0).max() / 4)  # a thin map has empty space beside it
    tips, labels = centre + heads * _FILL / (abs(heads) / room).max(), []
    for fit, tip in zip(fits, tips, strict=True):
        line = {"arrowstyle": "-|>", "color": _INK, "lw": 1.2, "shrinkA": 0, "shrinkB": 0}
        ax.annotate("", tip, centre, arrowprops=line | {"path_effects": _HALO})
        text = f"{shortened(fit.name, _LONGEST_LABEL)} (R² {fit.r_squared:.2f})"
        labels.append(_label(ax, text, tip, fit.direction, _INK))
    ax.update_datalim(tips)
    ax.autoscale_view()
    return labels


def _draw_centroids(ax: Any, fit: Centroids) -> list[Any]:
    """Mark the centroids of a category's largest levels, and return their labels."""
    shown = np.argsort(-fit.sizes, kind="stable")[:_MOST_LEVELS]
    ax.plot(*fit.positions[shown].T, "D", ms=5, color=_LEVEL_INK, mec="white", zorder=4)
    texts = [shortened(f"{fit.name} = {level}", _LONGEST_LABEL) for level in fit.levels]
    return [_label(ax, texts[i], fit.positions[i], np.array([0, 1]), _LEVEL_INK) for i in shown]


def _label(ax: Any, text: str, place: Array, direction: Array, color: str) -> Any:
    """Write a label just past a place, in a direction."""
    across, up = np.digitize(direction, [-0.38, 0.38])  # an eighth of a turn about each axis
    return ax.annotate(
        drawable(text),
        place,
        4 * direction,
        textcoords="offset points",
        ha=("right", "center", "left")[across],
        va=("top", "center", "bottom")[up],
        size=8.5,
        color=color,
        parse_math=False,
        path_effects=_HALO,
        arrowprops={"arrowstyle": "-", "color": color, "lw": 0.4, "alpha": 0},
        in_layout=False,
        zorder=5,
    )


def _part(ax: Any, labels: list[Any]) -> None:
    """Move labels inside the axes, and up or down until none covers another."""
    ax.figure.draw_without_rendering()
    frame, per_point, taken = ax.get_window_extent(), ax.figure.dpi / 72, list[Any]()
    for label in labels:
        box = Text.get_window_extent(label)
        inward = max(frame.x0 + 3 - box.x0, 0) + min(frame.x1 - 3 - box.x1, 0)
        boxes = [box.translated(inward, 1.05 * lines * box.height) for lines in _SHIFTS]
        clashes = [b.count_overlaps(taken) + (b.y0 < frame.y0 or b.y1 > frame.y1) for b in boxes]
        taken.append(best := boxes[int(np.argmin(clashes))])
        label.xyann = tuple(label.xyann + (best.p0 - box.p0) / per_point)
        label.arrow_patch.set_alpha(0.7 * (best.y0 != box.y0))  # a leader, if it has moved away
