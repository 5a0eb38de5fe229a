"""The methods' short names, as the command, saved models and AnnData's slots spell them."""

METHODS = {
    "umap": "UMAP",
    "tsne": "TSNE",
    "isomap": "Isomap",
    "lle": "LocallyLinearEmbedding",
    "laplacian": "LaplacianEigenmap",
    "diffusion": "DiffusionMap",
    "kpca": "KernelPCA",
    "cmds": "ClassicalMDS",
    "mds": "MDS",
    "sammon": "Sammon",
    "spe": "SPE",
}


def method_of(model: object) -> str | None:
    """The short name of one of lowdim's estimators, or of the one that it derives from."""
    own = {kind.__name__ for kind in type(model).__mro__ if kind.__module__.startswith("lowdim.")}
    return next((name for name, title in METHODS.items() if title in own), None)
