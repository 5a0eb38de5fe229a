"""Ways in from other libraries: AnnData, scikit-learn's neighbour graphs and SMILE."""
