"""Neighbour embeddings by gradient descent: initialisation, forces and the optimiser loop."""
