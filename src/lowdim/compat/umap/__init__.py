"""umap-learn's interface, as of its version 0.6.1, which has every parameter of 0.5.12."""

from lowdim.compat.umap import umap_, utils
from lowdim.compat.umap.estimator import UMAP

__all__ = ["UMAP", "umap_", "utils"]
__version__ = "0.6.1+lowdim"


def __getattr__(name: str) -> None:
    # Not an AttributeError's plain text, which `from umap import name` would replace by its own
    if name in ("AlignedUMAP", "ParametricUMAP"):
        raise ImportError(f"lowdim.compat does not offer umap-learn's {name}.")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
