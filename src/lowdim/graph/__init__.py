"""Affinities, connected parts and shortest paths."""
