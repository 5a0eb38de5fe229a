"""UMAP's forces, schedule and optimiser."""
