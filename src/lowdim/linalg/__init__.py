"""Dense linear algebra: eigenpairs, PCA, and products whose bits ignore the batch."""
