"""The door to data on a Dask cluster, for the layers that cannot import the integration."""

from importlib import import_module
from typing import Any, NoReturn

from lowdim.core.errors import InputError
from lowdim.core.extras import optional

ON_A_SAMPLE = (
    "Fit on a sample that fits in memory, as in model.fit(X[::100].compute()), and place all rows "
    "with model.transform(X). The command does that with --fit-sample N."
)


def is_remote(X: Any) -> bool:
    return type(X).__module__.partition(".")[0] == "dask"


def refuse_to_gather(what: str) -> NoReturn:
    raise InputError(
        f"{what} needs the features in one process, and those of a Dask collection stay on the "
        f"workers. {ON_A_SAMPLE}"
    )


def remote() -> Any:
    """`lowdim.backends.dask`, which is loaded on first sight of a Dask collection."""
    optional("dask.array", "dask", "A Dask collection")
    return import_module("lowdim.backends.dask")
