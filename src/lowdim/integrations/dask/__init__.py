"""Rows that stay on the workers of a Dask cluster. Lower layers come in by `core.remote`."""

from lowdim.integrations.dask.fitting import points_for, points_of
from lowdim.integrations.dask.lazy import transform

__all__ = ["points_for", "points_of", "transform"]
