"""Shortest paths: Dijkstra's algorithm, all pairs, and the geodesics of Isomap."""
