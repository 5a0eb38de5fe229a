"""Metrics, exact and approximate search, and the neighbour graph."""
