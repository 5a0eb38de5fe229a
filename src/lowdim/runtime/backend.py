"""The registry of back ends. The package's root fills it, so that no lower layer names one.

Each layer declares what it needs of a back end: `SearchBackend`, `LayoutBackend`, and `Backend`,
which joins them. Nothing numeric is imported here, and a back end loads on first use.
"""

from collections.abc import Callable
from typing import Any

DEVICES = ("cpu", "cuda")
_DLPACK_CARDS = 2, 13  # kDLCUDA and kDLCUDAManaged

_registered: list[tuple[Callable[[Any, str], bool], Callable[[], Any]]] = []


def register_backend(accepts: Callable[[Any, str], bool], load: Callable[[], Any]) -> None:
    """Use the back end that `load` returns for an input and device it `accepts`. Later ones win."""
    _registered.append((accepts, load))


def backend_for(X: Any = None, device: Any = "cpu") -> Any:
    """The back end that works on X. Without X, the one for arrays in this process.

    If the device cannot be used, the error says why.
    """
    from lowdim.core.parameters import choice

    choice("device", device, DEVICES)
    return next(load for accepts, load in reversed(_registered) if accepts(X, device))()


def in_host_memory(X: Any) -> Any:
    """A NumPy copy of an array that is on a card. Anything else is returned as it is."""
    try:
        is_on_card = X.__dlpack_device__()[0] in _DLPACK_CARDS
    except (AttributeError, TypeError):  # it has no DLPack, or none for its dtype
        return X
    return backend_for(device="cuda").fetch(X) if is_on_card else X
