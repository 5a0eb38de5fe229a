"""Figures that show how well a map keeps distances."""

from typing import Any

import numpy as np
from matplotlib import pyplot as plt
from matplotlib.ticker import MaxNLocator

from lowdim.core.errors import InputError
from lowdim.evaluation.report.palette import class_colors
from lowdim.quality.distances import paired, rank_correlation, scaled_stress


def shepard(
    X: Any,
    Y: Any,
    *,
    metric: Any = "euclidean",
    metric_params: dict[str, Any] | None = None,
    n_pairs: int = 20_000,
    random_state: Any = 0,
    title: str | None = None,
    ax: Any = None,
) -> Any:
    """Draw distances in the map against those in the data. A faithful map gives a thin line.

    The arguments are those of `lowdim.quality.distance_correlation`.
    """
    _, true, drawn = paired(X, Y, metric, metric_params, n_pairs, random_state, -1)
    ax, (dots, trend) = _axes(ax, title), class_colors(2)
    few = len(true) < 2000
    style = {"ms": 4 if few else 2, "alpha": 0.7 if few else 0.2, "mew": 0, "rasterized": not few}
    ax.plot(true, drawn, "o", color=dots, **style)
    bins = np.array_split(np.argsort(true), int(np.clip(len(true) // 20, 1, 25)))
    medians = [[np.median(values[pairs]) for pairs in bins] for values in (true, drawn)]
    ax.plot(*medians, color=trend, lw=2, label="median")
    scores = f"correlation {rank_correlation(true, drawn):.2f}, "
    ax.legend(title=scores + f"stress {scaled_stress(true, drawn):.2f}", alignment="left", loc=2)
    ax.set(xlabel="distance in the data", ylabel="distance in the map", xlim=0, ylim=0)
    return ax


def residual_variance(model: Any, *, title: str | None = None, ax: Any = None) -> Any:
    """Draw residual variance by dimension. It stops falling at the data's own dimension.

    `model` is a fitted estimator with `residual_variance_`, such as Isomap, or the values for
    1, 2, 3 … dimensions.
    """
    values = np.asarray(getattr(model, "residual_variance_", model))
    if values.ndim != 1 or not values.size or values.dtype.kind not in "iuf":
        raise InputError(
            "model must be a fitted estimator with residual_variance_, or a list of numbers; "
            f"got a {type(model).__name__}."
        )
    ax = _axes(ax, title)
    ax.plot(range(1, len(values) + 1), values, "o-", color=class_colors(1)[0], clip_on=False)
    ax.set(xlabel="dimensions", ylabel="residual variance", ylim=0)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def _axes(ax: Any, title: str | None) -> Any:
    if ax is None:
        ax = plt.subplots(figsize=(6, 4.5), layout="constrained")[1]
    if title is not None:
        ax.set_title(title, parse_math=False)
    return ax
