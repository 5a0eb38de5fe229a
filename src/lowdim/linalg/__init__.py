"""Dense linear algebra: eigenpairs, PCA, and products that round alike in any batch."""
