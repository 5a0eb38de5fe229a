"""Recognising data that stay on a cluster, and refusing what would have to gather them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from lowdim.core.errors import InputError

ON_A_SAMPLE = (
    "Fit on a sample that fits in memory, as in model.fit(X[::100].compute()), and place all rows "
    "with model.transform(X). The command does that with --fit-sample N."
)
NEEDS_A_FILE = "A model that was fitted on Dask has its shards beside it, so save it to a file."


@dataclass(frozen=True)
class ShardFiles:
    """The files that hold the rows of a saved model, which the Dask back end opens."""

    paths: list[Path]


def is_remote(X: Any) -> bool:
    """Whether X is a Dask collection, without importing Dask."""
    return type(X).__module__.partition(".")[0] == "dask"


def refuse_to_gather(what: str) -> NoReturn:
    """Raise an InputError that says that `what` needs the features in one process."""
    raise InputError(
        f"{what} needs the features in one process, and those of a Dask collection stay on the "
        f"workers. {ON_A_SAMPLE}"
    )
