"""Where new points start in a map that grows, and how the grown map is laid on the old."""
