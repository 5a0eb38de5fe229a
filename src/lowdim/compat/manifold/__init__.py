"""The interface of `sklearn.manifold`, as of scikit-learn 1.9."""

from lowdim.compat.manifold.isomap import Isomap
from lowdim.compat.manifold.lle import LocallyLinearEmbedding, locally_linear_embedding
from lowdim.compat.manifold.mds import MDS, ClassicalMDS, smacof
from lowdim.compat.manifold.spectral import SpectralEmbedding, spectral_embedding
from lowdim.compat.manifold.tsne import TSNE, trustworthiness

__all__ = [
    "MDS",
    "TSNE",
    "ClassicalMDS",
    "Isomap",
    "LocallyLinearEmbedding",
    "SpectralEmbedding",
    "locally_linear_embedding",
    "smacof",
    "spectral_embedding",
    "trustworthiness",
]
