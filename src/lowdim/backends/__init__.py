"""The back ends, which implement `lowdim.methods.base.Backend`. Each loads on first use."""

from typing import Any

from lowdim.core.extras import optional
from lowdim.core.remote import ShardFiles, is_remote
from lowdim.runtime.backend import register_backend


def register_backends() -> None:
    """Make every back end known to the lower layers."""
    register_backend(lambda X, device: True, _cpu)
    register_backend(lambda X, device: device == "cuda", _cuda)
    register_backend(lambda X, device: is_remote(X), _dask)
    register_backend(lambda X, device: isinstance(X, ShardFiles), _dask_for_a_model)


def _cpu() -> Any:
    from lowdim.backends.cpu import CPUBackend

    return CPUBackend()


def _cuda() -> Any:
    from lowdim.backends.cuda.backend import CUDABackend

    return CUDABackend.checked()


def _dask_for_a_model() -> Any:
    return _dask("A model that was fitted on Dask")


def _dask(user: str = "A Dask collection") -> Any:
    optional("dask.array", "dask", user)
    from lowdim.backends.dask.backend import DaskBackend

    return DaskBackend()
