"""The indexes of approximate nearest-neighbour (ANN) search, which propose candidates."""
