"""umap-learn's and scikit-learn's interfaces over lowdim, for code that was written for them.

`umap` stands in for `import umap`, and `manifold` for `sklearn.manifold`. Importing them patches
nothing. `install` does, for libraries that import umap-learn themselves.
"""

from lowdim.compat import manifold, umap
from lowdim.compat.installation import install

__all__ = ["install", "manifold", "umap"]
