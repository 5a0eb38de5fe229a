"""Putting the adapters where `import umap` and `import pynndescent` find them."""

import sys
from importlib.util import find_spec, module_from_spec
from typing import Any

from lowdim.compat import umap
from lowdim.compat.pynndescent import PyNNDescentTransformer
from lowdim.core import parameters
from lowdim.core.errors import warn

_MODULES = {"umap": umap, "umap.umap_": umap.umap_, "umap.utils": umap.utils}


def install(*, search: bool = True) -> None:
    """Make `import umap` give `lowdim.compat.umap`, in this process and from now on.

    Libraries that import umap-learn, such as scanpy and BERTopic, then run on lowdim, whether or
    not it is installed. Call it before importing them. No file is changed, and neither is
    `sklearn.manifold`.

    Parameters
    ----------
    search : bool, default=True
        Whether lowdim also stands in for `pynndescent.PyNNDescentTransformer`, with which scanpy
        searches large data. The rest of pynndescent stays as it is.

    Examples
    --------
    >>> install()  # doctest: +SKIP
    >>> import umap  # doctest: +SKIP
    >>> umap.__name__  # doctest: +SKIP
    'lowdim.compat.umap'
    """
    if parameters.flag("search", search):
        _replace_search()
    if sys.modules.get("umap") not in (None, umap):
        warn(
            "umap-learn was imported before lowdim.compat.install(), and code that holds its "
            "names goes on using it. Call install() before any other import."
        )
        for name in [name for name in sys.modules if name.startswith("umap.")]:
            del sys.modules[name]
    sys.modules.update(_MODULES)


def _replace_search() -> None:
    """Replace pynndescent's transformer, and put off loading the rest, which compiles at length."""
    module: Any = sys.modules.get("pynndescent")
    if module is None:
        if (spec := find_spec("pynndescent")) is None or (loader := spec.loader) is None:
            return
        module = sys.modules["pynndescent"] = module_from_spec(spec)

        def load(name: str) -> Any:
            # Pickle, warnings and `inspect` ask every module for names that it may not have.
            if name not in ("NNDescent", "__version__", "distances", "pynndescent_", "rp_trees"):
                raise AttributeError(f"module 'pynndescent' has no attribute {name!r}")
            del module.__getattr__
            loader.exec_module(module)
            module.PyNNDescentTransformer = PyNNDescentTransformer
            return getattr(module, name)

        module.__getattr__ = load
    module.PyNNDescentTransformer = PyNNDescentTransformer
