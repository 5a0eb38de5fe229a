"""Affinities: from the distances of a kNN graph to the weights that a method follows."""
