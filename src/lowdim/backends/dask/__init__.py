"""Rows that stay on the workers of a Dask cluster. Lower layers come in by `core.remote`."""

from lowdim.backends.dask.backend import points_for, points_of
from lowdim.backends.dask.lazy import transform

__all__ = ["points_for", "points_of", "transform"]
