"""The thread pool. Work is cut into blocks of fixed size, so the thread count changes no bit."""

import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the limit reaches it)
from threadpoolctl import ThreadpoolController

from lowdim.core.parameters import is_integer, refuse
from lowdim.core.progress import progress, verbosity

Result = TypeVar("Result")

_thread_count: ContextVar[int] = ContextVar("thread_count", default=1)


class _Shared:
    """What all fits in one process share: the pool, and the limit on BLAS threads."""

    def __init__(self) -> None:
        self.blas_limit: Any = None
        self.restart()

    def restart(self) -> None:
        """A forked child has none of its parent's threads, and so none of their fits."""
        self.pool = ThreadPoolExecutor(256, "lowdim")  # threads start only when needed
        self.lock = threading.Lock()
        self.fits = 0
        self._release_blas()

    @contextmanager
    def serial_blas(self) -> Iterator[None]:
        """BLAS rounds differently on more threads. Its limit is global, so count its holders."""
        with self.lock:
            self.blas_limit = self.blas_limit or _blas().limit(limits=1)
            self.fits += 1
        try:
            yield
        finally:
            with self.lock:
                self.fits = max(self.fits - 1, 0)
                if not self.fits:
                    self._release_blas()

    def _release_blas(self) -> None:
        if self.blas_limit:
            self.blas_limit.restore_original_limits()
            self.blas_limit = None


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.restart)


@functools.cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def working(n_jobs: Any = -1, verbose: Any = None) -> Iterator[None]:
    """Set the threads and progress bars for the stages called inside."""
    if n_jobs is None:
        n_jobs = 1
    if not is_integer(n_jobs) or n_jobs == 0:
        refuse("n_jobs", n_jobs, "a number of threads, or -1 for all cores")
    if verbose is not None and not (is_integer(verbose) or verbose in (True, False)):
        refuse("verbose", verbose, "True, False or None")
    threads = _thread_count.set(n_jobs if n_jobs > 0 else max(joblib.cpu_count() + 1 + n_jobs, 1))
    shown = verbosity.set(None if verbose is None else bool(verbose))
    try:
        with _shared.serial_blas():
            yield
    finally:
        verbosity.reset(shown)
        _thread_count.reset(threads)


def thread_count() -> int:
    return _thread_count.get()


def in_blocks(
    work: Callable[[int, int], Result],
    total: int,
    size: int,
    label: str | None = None,
    serial: bool = False,
) -> list[Result]:
    """Return `work(start, stop)` for each block of `range(total)`, in order.

    The calling thread takes blocks too. It therefore sees Ctrl-C after one block at most,
    and never waits for a pool that other fits keep busy.
    """
    size = max(size, 1)
    count = -(-total // size)
    waiting = deque(range(count))
    results: dict[int, Result] = {}

    def take_blocks(report: Callable[[int], object]) -> None:
        try:
            while (block := _pop(waiting)) is not None:
                results[block] = work(block * size, min(total, (block + 1) * size))
                report(len(results))
        finally:
            waiting.clear()  # a failure stops the other threads too

    helpers = []
    try:
        for _ in range(0 if serial else min(thread_count(), count) - 1):
            with suppress(RuntimeError):  # the interpreter is exiting, and starts no threads
                helpers.append(_shared.pool.submit(take_blocks, lambda done: None))
        with progress(label, count) as report:
            take_blocks(report)
    finally:
        waiting.clear()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[block] for block in range(count)]


def together(tasks: Sequence[Callable[[], Any]]) -> None:
    """Run independent tasks, starting them in order."""
    if len(tasks) == 1:
        tasks[0]()
    else:
        in_blocks(lambda index, _: tasks[index](), len(tasks), 1)


def interruptibly(call: Callable[[], Result]) -> Result:
    """Run one long library call on a thread that Ctrl-C can abandon."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome.result()


def _pop(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None
