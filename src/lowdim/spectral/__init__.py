"""Maps found as eigenvectors."""
