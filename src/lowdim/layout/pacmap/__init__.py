"""PaCMAP's pairs, forces, schedule and optimiser."""
