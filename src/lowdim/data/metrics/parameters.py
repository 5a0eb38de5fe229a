"""From `metric` and `metric_params`, as SciPy and umap-learn spell them, to a `Metric`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lowdim.core.errors import ParameterError
from lowdim.core.parameters import choice, flag, positive, refuse
from lowdim.core.types import Array
from lowdim.data.metrics.covariance import root_of, whitening
from lowdim.data.metrics.metric import NAMES, Metric

ALIASES = {
    "l2": "euclidean",
    **dict.fromkeys(("l1", "cityblock", "taxicab"), "manhattan"),
    **dict.fromkeys(("linf", "linfty", "linfinity", "infinity"), "chebyshev"),
    **dict.fromkeys(("p", "wminkowski", "weighted_minkowski"), "minkowski"),
    "standardised_euclidean": "seuclidean",
    "sokalmichener": "rogerstanimoto",
}
_KEY_ALIASES = {"sigma": "V", "vinv": "VI"}  # umap-learn's
_ORDERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf}
_KEYS = {
    **dict.fromkeys((*_ORDERS, "sqeuclidean"), ("w",)),
    "minkowski": ("p", "w"),
    "seuclidean": ("V",),
    "mahalanobis": ("VI", "V"),
    "haversine": ("degrees",),
    "jensenshannon": ("base",),
    "symmetric_kl": ("z",),
}
_PSEUDOCOUNT = 1e-11  # umap-learn's


def check_metric(metric: Any, params: Any) -> tuple[Any, dict[str, Any]]:
    """Return a Metric, "precomputed" or a callable, and the callable's keyword arguments."""
    if params is not None and not isinstance(params, Mapping):
        refuse("metric_params", params, "a dict or None")
    params = dict(params or {})
    if callable(metric):
        return metric, params
    name = ALIASES.get(metric, metric) if isinstance(metric, str) else metric
    choice("metric", name, (*NAMES, "precomputed"), "a callable")
    keys = _KEYS.get(name, ())
    if unknown := [key for key in params if _KEY_ALIASES.get(key, key) not in keys]:
        taken = f" It takes {' and '.join(map(repr, keys))}." if keys else ""
        raise ParameterError(f"metric_params holds {unknown}, which {name!r} does not take.{taken}")
    return name if name == "precomputed" else _named(name, params), {}


def _named(name: str, params: dict[str, Any]) -> Metric:
    if name in ("seuclidean", "mahalanobis"):
        return Metric(name, factors=_covariance_factors(name, params))
    if name == "haversine":
        degrees = flag("metric_params['degrees']", params.get("degrees", False))
        return Metric(name, in_degrees=degrees)
    if name == "jensenshannon" and params.get("base") is not None:
        if positive("metric_params['base']", params["base"]) <= 1:
            refuse("metric_params['base']", params["base"], "a number above 1")
        return Metric(name, base=float(params["base"]))
    if name == "symmetric_kl":
        return Metric(
            name, pseudocount=positive("metric_params['z']", params.get("z", _PSEUDOCOUNT))
        )
    order = _ORDERS.get(name, 2.0)
    if name == "minkowski":
        p = params.get("p", 2)
        is_infinite = isinstance(p, float | np.floating) and p == math.inf
        order = math.inf if is_infinite else positive("metric_params['p']", p)
        name = next((other for other in _ORDERS if _ORDERS[other] == order), name)
    if params.get("w") is None:
        return Metric(name, order)
    weights = _numbers("w", params["w"], 1)
    if weights.min() < 0 or not weights.any():
        raise ParameterError("metric_params['w'] must hold weights from 0 up, and not only zeros.")
    return Metric(name, order, np.where(weights > 0, weights ** (1 / order), 0)[None])


def _covariance_factors(name: str, params: dict[str, Any]) -> Array | None:
    """The change of coordinates that given variances or a given covariance ask for, if any."""
    given = [key for key in params if params[key] is not None]
    if len(given) > 1:
        raise ParameterError(f"metric_params holds {given}, and {name!r} takes only one of them.")
    if not given:
        return None
    key = given[0]
    values = _numbers(key, params[key], 1 if name == "seuclidean" else 2)
    if name == "mahalanobis":
        is_inverse = _KEY_ALIASES.get(key, key) == "VI"
        return (root_of if is_inverse else whitening)(values, f"metric_params[{key!r}]")
    if values.min() <= 0:
        raise ParameterError(
            f"metric_params[{key!r}] must hold variances above 0, and has {values.min():g} for "
            f"column {values.argmin()}."
        )
    return 1 / np.sqrt(values)[None]


def _numbers(key: str, value: Any, ndim: int) -> Array:
    """Check a vector or a square matrix of finite numbers."""
    form = "a vector" if ndim == 1 else "a square matrix"
    rule = f"metric_params[{key!r}] must be {form} of finite numbers"
    try:
        values = np.asarray(value).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise ParameterError(f"{rule}; got a {type(value).__name__} of something else.") from None
    if values.ndim != ndim or len(set(values.shape)) != 1 or not values.size:
        raise ParameterError(f"{rule}; its shape is {values.shape}.")
    if not np.isfinite(values).all():
        raise ParameterError(f"{rule}; it holds {values[~np.isfinite(values)][0]}.")
    return values
