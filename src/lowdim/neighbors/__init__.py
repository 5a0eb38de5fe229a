"""k-nearest-neighbour (kNN) search, exact or to a measured recall."""
