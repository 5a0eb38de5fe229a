"""The methods, by the short name that the command, saved models and AnnData's slots use.

This is the one place where a method is registered. The package's names, the command, the model
format, the warm-up and the tests of the promises all read it. Nothing numeric is imported.
"""

from importlib import import_module
from typing import Any, NamedTuple


class Method(NamedTuple):
    """Where an estimator's class is."""

    title: str  # its name
    module: str  # its file in this package

    def load(self) -> Any:
        """Import the estimator's class."""
        return getattr(import_module(f"lowdim.methods.{self.module}"), self.title)


METHODS = {
    "umap": Method("UMAP", "umap"),
    "tsne": Method("TSNE", "tsne"),
    "faithful": Method("FaithfulMap", "faithful"),
    "pacmap": Method("PaCMAP", "pacmap"),
    "isomap": Method("Isomap", "isomap"),
    "lle": Method("LocallyLinearEmbedding", "lle"),
    "laplacian": Method("LaplacianEigenmap", "laplacian"),
    "diffusion": Method("DiffusionMap", "diffusion"),
    "phate": Method("PHATE", "phate"),
    "kpca": Method("KernelPCA", "kernel_pca"),
    "cmds": Method("ClassicalMDS", "classical_mds"),
    "mds": Method("MDS", "mds"),
    "sammon": Method("Sammon", "sammon"),
    "spe": Method("SPE", "spe"),
}


def method_of(model: object) -> str | None:
    """The short name of one of lowdim's estimators, or of the one that it derives from."""
    names = {(f"lowdim.methods.{m.module}", m.title): name for name, m in METHODS.items()}
    homes = ((kind.__module__, kind.__name__) for kind in type(model).__mro__)
    return next((names[home] for home in homes if home in names), None)
