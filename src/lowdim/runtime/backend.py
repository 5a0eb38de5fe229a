"""The registry of back ends. The package's root fills it, so that no lower layer names one.

Each layer declares what it needs of a back end: `SearchBackend`, `LayoutBackend`, and `Backend`,
which joins them. Nothing numeric is imported here, and a back end loads on first use.
"""

from collections.abc import Callable
from typing import Any

_registered: list[tuple[Callable[[Any], bool], Callable[[], Any]]] = []


def register_backend(accepts: Callable[[Any], bool], load: Callable[[], Any]) -> None:
    """Use the back end that `load` returns for any input that it `accepts`. Later ones win."""
    _registered.append((accepts, load))


def backend_for(X: Any = None) -> Any:
    """The back end that works on X. Without X, the one for arrays in this process."""
    return next(load for accepts, load in reversed(_registered) if accepts(X))()
