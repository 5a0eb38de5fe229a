"""Maps found by gradient descent: their starts, forces and optimiser loop."""
