"""Algorithms on the kNN graph: connected components, shortest paths and local geometry."""
