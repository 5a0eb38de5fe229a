"""The function with which `scanpy.tl.ingest` rebuilds a part of pynndescent's index."""

from typing import Any


def make_forest(*arguments: Any, **options: Any) -> tuple[()]:
    """The random projection trees that lowdim's search needs, which are none."""
    return ()
