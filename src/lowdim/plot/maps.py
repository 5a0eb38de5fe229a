"""Maps: as scatter plots, under their kNN graph, and side by side."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from matplotlib import pyplot as plt
from matplotlib.layout_engine import ConstrainedLayoutEngine

from lowdim import quality
from lowdim.core.errors import InputError
from lowdim.core.maps import check_map
from lowdim.core.parameters import choice, positive
from lowdim.core.sampling import draw
from lowdim.core.text import counted
from lowdim.core.types import Array
from lowdim.evaluation.comparison import Comparison
from lowdim.plot.coloring import Coloring, drawable
from lowdim.quality.false_gaps import Tear, torn_edges
from lowdim.quality.labels import classes_or_values

_ONE_BY_ONE = 20_000  # up to so many points, Matplotlib colours each on its own quickly enough
_LAYERS = 16  # above that; trades the mixing of colours against the number of calls
_MOST_EDGES = 100_000  # trades a wireframe's detail against the time to draw it
_EDGES_A_LINE = 5000  # Agg refuses a very long line
_VECTOR_EDGES = 20_000  # more are rasterised, so that SVG and PDF files stay small
_STRETCH = 10  # an edge drawn so many times longer than its ends' others is a short circuit
_LEGEND_CLASSES = 12  # more colours are hard to tell apart, so names also go on the map
_MAPS_ACROSS = 4  # in one row of a grid
_ALARM = "#d55e00"
_CAPTION = {
    "trust": "trustworthiness",
    "recall": "neighbor_recall",
    "distances": "distance_correlation",
}


def scatter(
    Y: Any,
    color: Any = None,
    *,
    title: str | None = None,
    size: float | None = None,
    legend: bool = True,
    ax: Any = None,
) -> Any:
    """Draw a map.

    Parameters
    ----------
    Y : array or data frame of shape (n_rows, n_components)
        Three columns are drawn in three dimensions, unless `ax` is flat. Of more, the first two
        are drawn. One is spread out at random heights. Rows with NaN are left out.
    color : array-like of shape (n_rows,), optional
        Text, and whole numbers that repeat, are classes. Other numbers get a colour bar.
    title : str, optional
        The title of the axes.
    size : float, optional
        The width of a dot, in points. By default it shrinks as the rows grow.
    legend : bool, default=True
        Whether to explain the colours, with a legend or a colour bar.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = scatter([[0, 0], [1, 0], [0, 1]], ["a", "a", "b"], ax=Figure().subplots())
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['a', 'b']
    """
    Y = check_map(Y, with_nan=True)
    return _draw_map(Y, _coloring(color, len(Y)), title, size, legend, ax)


def reliability(X: Any, Y: Any, *, title: str | None = None, ax: Any = None, **options: Any) -> Any:
    """Draw a map coloured by the share of each row's true neighbours that lie in its vicinity.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Rows of features, or distances if `metric="precomputed"`.
    Y : array or data frame of shape (n_rows, n_components)
        The map, from any library. Its distances are Euclidean.
    title : str, optional
        The title of the axes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    **options
        `n_neighbors`, `metric`, `metric_params` or `n_jobs`, for `lowdim.quality.reliability`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).random((100, 3))
    >>> reliability(X, X[:, :2], ax=Figure().subplots()).get_xlabel()
    'dim1'
    """
    coloring = Coloring.from_trust(quality.reliability(X, Y, **options), "reliability")
    return _draw_map(check_map(Y), coloring, title, None, True, ax)


def tears(
    X: Any, Y: Any, color: Any = None, *, title: str | None = None, ax: Any = None, **options: Any
) -> Any:
    """Draw a map with its torn edges, which join true neighbours across a false gap.

    Parameters
    ----------
    X : array, sparse matrix or data frame
        Rows of features, or distances if `metric="precomputed"`.
    Y : array or data frame of shape (n_rows, n_components)
        The map, from any library. Its distances are Euclidean.
    color : array-like of shape (n_rows,), optional
        Text, and whole numbers that repeat, are classes. Other numbers get a colour bar.
    title : str, optional
        The title of the axes.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    **options
        `metric`, or any other option of `lowdim.quality.tears`.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).random((300, 2))
    >>> ax = tears(X, X + [1, 0] * (X > 0.5), ax=Figure().subplots())
    >>> ax.get_legend().get_texts()[0].get_text()
    '1 false gap'
    """
    found, Y = quality.tears(X, Y, **options), check_map(Y)
    ax = _draw_map(Y, _coloring(color, len(Y)), title, None, True, ax)
    _mark_tears(ax, Y, found)
    return ax


def graph(
    Y: Any,
    neighbors: Any,
    color: Any = None,
    *,
    short_circuits: Any = None,
    title: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw the kNN graph as a wireframe over a map, and mark its short circuits.

    Parameters
    ----------
    Y : array or data frame of shape (n_rows, n_components)
        The map. Rows with NaN are left out.
    neighbors : NeighborGraph, sparse matrix, or fitted estimator with `graph_`
        The graph. Of more than 100,000 edges, a sample is drawn.
    color : array-like of shape (n_rows,), optional
        Text, and whole numbers that repeat, are classes. Other numbers get a colour bar.
    short_circuits : array of shape (m, 2), optional
        The pairs of rows to mark. By default they are an estimator's `short_circuits_`, or else
        the edges that the map draws over ten times as long as is usual at both of their ends.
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
    >>> import lowdim
    >>> from matplotlib.figure import Figure
    >>> Y = np.random.default_rng(0).random((100, 2))
    >>> ax = graph(Y, lowdim.neighbor_graph(Y, 5), short_circuits=[[0, 1]], ax=Figure().subplots())
    >>> ax.get_legend().get_texts()[0].get_text()
    '1 short circuit'
    """
    Y = check_map(Y, with_nan=True)
    edges = _edges(neighbors, len(Y))
    if short_circuits is None:
        short_circuits = getattr(neighbors, "short_circuits_", None)
    marked = (
        _stretched_edges(Y, edges) if short_circuits is None else _pairs(short_circuits, len(Y))
    )
    coloring = _coloring(color, len(Y))
    ax = _draw_map(Y, coloring, title, _dot_size(len(Y)) * 0.7, True, ax)
    drawn = _drawn(Y, ax)
    _wires(ax, drawn, edges[draw(_MOST_EDGES, len(edges), 0)], color="#9aa3ab", lw=0.4, zorder=0.5)
    if len(marked):
        _mark(ax, drawn, marked, counted(len(marked), "short circuit"), lw=1.2)
    return ax


def grid(comparison: Comparison, color: Any = None, *, axes: Any = None) -> Array:
    """Draw the aligned maps of a comparison side by side, with their torn edges.

    Parameters
    ----------
    comparison : Comparison
        From `lowdim.compare` or `lowdim.sweep`.
    color : array-like of shape (n_rows,), "stability" or "reliability", optional
        What to colour by. The default is the comparison's labels, or without those, stability.
    axes : array-like of matplotlib.axes.Axes, optional
        At least one for each map. By default, those of a new figure.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The axes of each map.

    Examples
    --------
    >>> import lowdim
    >>> from matplotlib.figure import Figure
    >>> X = np.random.default_rng(0).random((100, 3))
    >>> comparison = lowdim.compare(X, {"top": X[:, :2], "side": X[:, 1:]})
    >>> [ax.get_title() for ax in grid(comparison, axes=Figure().subplots(1, 2))]
    ['top', 'side']
    """
    maps, subject = comparison.maps, comparison._subject
    if color is None and subject.labels is None and comparison.stability is not None:
        color = "stability"
    if not isinstance(color, str):
        labelled = Coloring.from_values(subject.labels, len(subject.rows))
        colorings = [labelled if color is None else _coloring(color, len(subject.rows))] * len(maps)
    elif choice("color", color, ("stability", "reliability"), "one value a row") == "reliability":
        colorings = [Coloring.from_trust(comparison[name].reliability, color) for name in maps]
    elif comparison.stability is None:
        raise InputError("Stability needs a comparison of at least 2 runs.")
    else:
        colorings = [Coloring.from_trust(comparison.stability, color)] * len(maps)

    down = -(-len(maps) // _MAPS_ACROSS)
    across = -(-len(maps) // down)
    if axes is None:
        inches = (3.8 * across + colorings[0].key_inches, 4.1 * down)
        figure = plt.figure(figsize=inches, layout=ConstrainedLayoutEngine(hspace=0.06))
        axes = [figure.add_subplot(down, across, i + 1) for i in range(len(maps))]
    axes = np.ravel(axes)
    if len(axes) < len(maps):
        raise InputError(f"axes holds {len(axes)} axes, but there are {len(maps)} maps.")
    for (name, Y), coloring, ax in zip(maps.items(), colorings, axes, strict=False):
        _draw_map(Y, coloring, name, _dot_size(len(Y)) * 0.7, False, ax)
        if found := comparison[name].tears:
            _mark_tears(ax, Y, found)
        shown = [(n, comparison[name].scores.get(key)) for n, key in _CAPTION.items()]
        caption = ", ".join(f"{n} {score:.2f}" for n, score in shown if score is not None)
        ax.set(xticks=[], yticks=[], xlabel=caption, ylabel="")
    keyed = list(axes[:across] if colorings[0].names else axes)
    if colorings[0].names and (alarm := keyed[-1].get_legend()):
        keyed[-1].add_artist(alarm)  # which the key would replace
    colorings[0].explain(keyed)
    return axes[: len(maps)]


def _coloring(color: Any, n_rows: int) -> Coloring:
    column = None if color is None else classes_or_values(color, n_rows, "color")
    return Coloring.from_values(column, n_rows, str(getattr(color, "name", None) or ""))


def _draw_map(
    Y: Array, coloring: Coloring, title: str | None, size: float | None, legend: bool, ax: Any
) -> Any:
    """Draw a checked map with its labels and key, and return the axes."""
    size = _dot_size(len(Y)) if size is None else positive("size", size)
    if ax is None:
        ax = _new_axes(Y.shape[1], coloring.key_inches * legend)
    drawn, placed = _drawn(Y, ax), ~np.isnan(Y.sum(axis=1))
    # In random order, so that no class hides another just by coming last in the file.
    order = np.random.default_rng(0).permutation(np.flatnonzero(placed))
    _dots(ax, drawn[order], coloring.shades[order], coloring.colors, size)
    ax.set_xlabel("dim1")
    if ax.name == "3d":
        ax.set(ylabel="dim2", zlabel="dim3")
        ax.set_aspect("equal", adjustable="datalim")
        ax.set_box_aspect(None, zoom=0.9)
    elif Y.shape[1] == 1:
        ax.set_yticks([])
    else:
        ax.set(ylabel="dim2")
        ax.set_aspect("equal", adjustable="datalim")
    if title is not None:
        ax.set_title(drawable(title), parse_math=False)
    if legend:
        coloring.explain([ax])
        has_many_classes = len(coloring.names) > _LEGEND_CLASSES
        if has_many_classes and ax.name != "3d" and Y.shape[1] > 1 and placed.any():
            coloring.name_clusters(ax, drawn, placed)
    return ax


def _new_axes(width: int, key_inches: float) -> Any:
    """The axes of a new figure, for a map of `width` coordinates and its key."""
    if width != 3:
        inches = (6.5 + key_inches, 6 if width > 1 else 3.5)
        return plt.subplots(figsize=inches, layout="constrained")[1]
    # Matplotlib's layouts misjudge the room that three dimensions take.
    figure = plt.figure(figsize=(7 + key_inches, 6.4), layout="none")
    return figure.add_axes((0.01, 0.02, 6.3 / (7 + key_inches), 0.92), projection="3d")


def _drawn(Y: Array, ax: Any) -> Array:
    """The map with as many columns as the axes have. A single one gets random heights."""
    if ax.name == "3d":
        return np.pad(Y, ((0, 0), (0, 2)))[:, :3]
    return Y[:, :2] if Y.shape[1] > 1 else np.c_[Y, np.random.default_rng(0).random(len(Y))]


def _dot_size(n_rows: int) -> float:
    return float(np.clip(150 / n_rows**0.5, 0.7, 6))


def _dots(ax: Any, Y: Array, shades: Array, colors: Array, size: float) -> None:
    """Draw the dots, each in the colour of its shade."""
    if len(Y) <= _ONE_BY_ONE:
        flat = {"depthshade": False} if ax.name == "3d" else {}
        ax.scatter(*Y.T, c=colors[shades], s=size**2, linewidths=0, **flat)
        return
    # Dots of one colour are stamped many times faster. Thin layers keep the colours mixed.
    style = {"ls": "", "marker": "o", "ms": size, "mew": 0, "rasterized": True, "zorder": 1}
    rng = np.random.default_rng(0)
    order = np.arange(len(Y))
    if ax.name == "3d":  # from back to front, as first seen
        turn, tilt = np.radians([ax.azim, ax.elev])
        order = np.argsort(Y @ [np.cos(turn), np.sin(turn), np.tan(tilt)])
    for layer in np.array_split(order, _LAYERS):
        points, own = Y[layer], shades[layer]
        for shade in rng.permutation(np.flatnonzero(np.bincount(own))):
            ax.plot(*points[own == shade].T, color=colors[shade], **style)


def _edges(neighbors: Any, n_rows: int) -> Array:
    """Each linked pair of rows, once."""
    links = getattr(neighbors, "graph_", neighbors)
    if sp.issparse(links):
        size, (first, second) = links.shape[0], sp.coo_array(links).coords
    elif hasattr(links, "indices"):
        size, width = links.indices.shape
        first, second = np.repeat(np.arange(size), width), links.indices.ravel()
    else:
        raise InputError(
            "neighbors must come from lowdim.neighbor_graph(X), or be a sparse matrix or a fitted "
            f"estimator with graph_; got a {type(neighbors).__name__}."
        )
    if size != n_rows or second.max(initial=0) >= n_rows:
        raise InputError(f"neighbors is a graph of {size} rows, but Y has {n_rows}.")
    low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
    keys = np.sort((low * n_rows + high)[(low >= 0) & (low != high)])
    return np.column_stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_rows))


def _pairs(pairs: Any, n_rows: int) -> Array:
    """Check the argument `short_circuits`."""
    pairs = np.asarray(pairs)
    if not pairs.size:
        return np.empty((0, 2), int)
    valid = pairs.shape[1:] == (2,) and pairs.dtype.kind in "iu"
    if not valid or pairs.min() < 0 or pairs.max() >= n_rows:
        raise InputError(f"short_circuits must be pairs of row numbers below {n_rows}.")
    return pairs


def _stretched_edges(Y: Array, edges: Array) -> Array:
    """The edges that the map draws far longer than is usual at both of their ends."""
    edges = edges[~np.isnan(Y[edges]).any(axis=(1, 2))]
    lengths = np.linalg.norm(Y[edges[:, 0]] - Y[edges[:, 1]], axis=1)
    edges, logs = edges[lengths > 0], np.log(lengths[lengths > 0])
    ends = edges.ravel()  # a geometric mean is hardly moved by the few long edges
    usual = np.bincount(ends, np.repeat(logs, 2)) / np.maximum(np.bincount(ends), 1)
    return edges[logs > usual[edges].max(axis=1) + np.log(_STRETCH)]


def _mark_tears(ax: Any, Y: Array, found: list[Tear]) -> None:
    name = counted(len(found), "false gap") if found else "no false gap"
    _mark(ax, _drawn(Y, ax), torn_edges(found), name, lw=0.6 * bool(found), alpha=0.6)


def _mark(ax: Any, Y: Array, edges: Array, name: str, **style: Any) -> None:
    """Draw edges as an alarm, with a legend of their own beside any other."""
    wires = _wires(ax, Y, edges, color=_ALARM, zorder=3, **style)
    if classes := ax.get_legend():
        ax.add_artist(classes).set_clip_on(False)
    ax.legend([wires], [name], loc="upper right")


def _wires(ax: Any, Y: Array, edges: Array, **style: Any) -> Any:
    """Draw edges, and return a line for the legend. NaN lifts the pen, so a few lines hold all."""
    strokes = np.pad(Y[edges], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
    is_large = len(edges) > _VECTOR_EDGES
    for some in np.array_split(strokes, len(strokes) // _EDGES_A_LINE + 1):
        (line,) = ax.plot(*some.reshape(-1, Y.shape[1]).T, rasterized=is_large, **style)
    return line
