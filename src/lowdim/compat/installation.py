"""Putting the adapters where `import umap` and `import pynndescent` find them."""

import sys
from types import ModuleType

from lowdim.compat import pynndescent, umap
from lowdim.core import parameters
from lowdim.core.errors import warn


def install(*, search: bool = True) -> None:
    """Make `import umap` give `lowdim.compat.umap`, in this process and from now on.

    Libraries that import umap-learn, such as scanpy and BERTopic, then run on lowdim, whether or
    not it is installed. Call it before importing them. No file is changed, and neither is
    `sklearn.manifold`.

    Parameters
    ----------
    search : bool, default=True
        Whether `import pynndescent`, with which scanpy searches large data, also gives lowdim's
        search. That has `NNDescent` and `PyNNDescentTransformer`, with lowdim's metrics.

    Examples
    --------
    >>> install()  # doctest: +SKIP
    >>> import umap  # doctest: +SKIP
    >>> umap.__name__  # doctest: +SKIP
    'lowdim.compat.umap'
    """
    if parameters.flag("search", search):
        _replace("pynndescent", pynndescent)
    _replace("umap", umap)


def _replace(name: str, package: ModuleType) -> None:
    """Enter a package and its public modules under another name."""
    if sys.modules.get(name) not in (None, package):
        warn(
            f"{name} was imported before lowdim.compat.install(), and code that holds its names "
            "goes on using it. Call install() before any other import."
        )
        for loaded in [loaded for loaded in sys.modules if loaded.startswith(f"{name}.")]:
            del sys.modules[loaded]
    sys.modules[name] = package
    for member in package.__all__:
        if isinstance(module := getattr(package, member), ModuleType):
            sys.modules[f"{name}.{member}"] = module
