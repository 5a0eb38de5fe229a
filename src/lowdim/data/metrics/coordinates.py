"""The rows that a metric is defined on, and its nonlinear changes of their coordinates."""

import math

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import InputError, ParameterError
from lowdim.core.matrices import float_rows, rows_per_block
from lowdim.core.types import Array
from lowdim.core.validation import Input
from lowdim.data.metrics.metric import Metric

_ANGLE_SLACK = 1 + 1e-6  # a pole, rounded to float32, lies a little beyond itself


def check_domain(metric: Metric, data: Input) -> None:
    """Refuse rows on which a metric is not defined. NaN passes, as hashing the rows refuses it."""
    values, width = data.values, data.values.shape[1]
    if metric.factors is not None and (size := metric.factors.shape[1]) != width:
        raise ParameterError(f"metric_params is for {size} columns, and X has {width}.")
    if metric.coordinates == "sphere":
        _check_angles(metric, data)
    elif metric.coordinates == "roots":
        cells = values.data if sp.issparse(values) else values
        if cells.size and cells.min() < 0:
            row, column = np.unravel_index(values.argmin(), values.shape)
            raise InputError(
                f"Negative values in data. X holds {values[row, column]:g} at "
                f"{data.cell(row, column)}, and metric={metric.name!r} compares shares of a "
                "row's total, as of counts."
            )
    elif metric.name == "poincare":
        _check_in_ball(data)


def changed(metric: Metric, block: Array) -> Array:
    """Dense rows on the sphere or as square roots, if the metric asks for either."""
    if metric.coordinates == "roots":
        return np.sqrt(np.add(block, metric.pseudocount, dtype=np.float64))
    if metric.coordinates != "sphere":
        return block
    latitude, longitude = np.multiply(block.T, _radian(metric), dtype=np.float64, order="C")
    radius = np.cos(latitude)
    return np.column_stack(
        [radius * np.cos(longitude), radius * np.sin(longitude), np.sin(latitude)]
    )


def restored(metric: Metric, rows: Array) -> Array:
    """The inverse of `changed`, for rows of unit length: angles, or shares of a total."""
    if metric.coordinates == "roots":
        squares = np.square(rows)
        return squares / squares.sum(axis=1, keepdims=True)
    if metric.coordinates != "sphere":
        return rows
    x, y, z = rows.T
    return np.c_[np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)] / _radian(metric)


def without_factors(metric: Metric, rows: Array) -> Array:
    """The rows that the metric's linear map takes to these."""
    if (factors := metric.factors) is None:
        return rows
    if len(factors) == 1 and factors.all():
        return rows / factors
    sizes = np.abs(factors).max(axis=0)
    if not sizes.all() or np.linalg.matrix_rank(factors / sizes, rtol=1e-7) < len(sizes):
        raise ParameterError(
            "metric_params gives some directions no weight, so the model does not hold the rows' "
            "features."
        )
    return np.linalg.solve(factors, rows.T).T


def _radian(metric: Metric) -> float:
    """The radians in one unit of the caller's angles."""
    return math.pi / 180 if metric.in_degrees else 1.0


def _check_angles(metric: Metric, data: Input) -> None:
    if (width := data.values.shape[1]) != 2:
        raise InputError(
            f"metric='haversine' takes two columns, latitude and then longitude, and X has {width}."
        )
    angles = float_rows(data.values, slice(None))
    limits = np.array([math.pi / 2, 2 * math.pi]) / _radian(metric)
    if (beyond := np.argwhere(np.abs(angles) > limits * _ANGLE_SLACK)).size:
        row, column = beyond[0]
        unit = "degrees" if metric.in_degrees else "radians"
        hint = "" if metric.in_degrees else " For degrees, set metric_params={'degrees': True}."
        raise InputError(
            f"X holds {angles[row, column]:g} at {data.cell(row, column)}, and metric='haversine' "
            f"takes {unit}: first a latitude within ±{limits[0]:.3g}, and then a longitude within "
            f"±{limits[1]:.3g}.{hint}"
        )


def _check_in_ball(data: Input) -> None:
    step = rows_per_block(data.values)
    for start in range(0, data.values.shape[0], step):
        block = float_rows(data.values, slice(start, start + step)).astype(np.float64)
        with np.errstate(over="ignore"):
            lengths = np.linalg.norm(block, axis=1)
        if (outside := np.flatnonzero(lengths >= 1)).size:
            row = outside[0]
            column = int(np.abs(block[row]).argmax())
            raise InputError(
                f"X holds {block[row, column]:g} at {data.cell(start + row, column)}, in a row of "
                f"length {lengths[row]:g}. metric='poincare' takes rows shorter than 1."
            )
