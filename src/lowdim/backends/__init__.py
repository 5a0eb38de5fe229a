"""The back ends, which implement `lowdim.methods.base.Backend`. Each loads on first use."""

from typing import Any

from lowdim.core.extras import optional
from lowdim.core.remote import is_remote
from lowdim.runtime.backend import register_backend


def register_backends() -> None:
    """Make every back end known to the lower layers."""
    register_backend(lambda X, device: True, _cpu)
    register_backend(lambda X, device: device == "cuda", _cuda)
    register_backend(lambda X, device: is_remote(X), _dask)


def _cpu() -> Any:
    from lowdim.backends.cpu import CPUBackend

    return CPUBackend()


def _cuda() -> Any:
    from lowdim.backends.cuda.backend import CUDABackend

    return CUDABackend.checked()


def _dask() -> Any:
    optional("dask.array", "dask", "A Dask collection")
    from lowdim.backends.dask.backend import DaskBackend

    return DaskBackend()
