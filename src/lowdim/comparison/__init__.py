"""Several maps of the same data, side by side."""
