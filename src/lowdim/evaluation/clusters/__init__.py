"""Clusters: the map proposes groups of rows, and the data's kNN graph tests each."""
