"""The Dask back end: rows that stay on the workers of a cluster."""
