"""Progress bars: shown on a terminal or in a notebook, silent in a pipe."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

verbosity: ContextVar[bool | None] = ContextVar("verbosity", default=False)
_QUICK_SECONDS = 0.3  # work that ends sooner needs no bar


@contextmanager
def progress(label: str | None, total: int) -> Iterator[Callable[[int], object]]:
    """Yield a function that sets how much of `total` is done. Without a label nothing shows."""
    verbose = verbosity.get()
    if label is None or not (_is_watched() if verbose is None else verbose):
        yield lambda done: None
        return

    from tqdm.auto import tqdm

    with tqdm(
        desc=label,
        total=total,
        leave=bool(verbose),
        delay=0 if verbose else _QUICK_SECONDS,
        bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
    ) as bar:
        yield lambda done: bar.update(done - bar.n)


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
