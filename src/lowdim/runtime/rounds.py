"""Many short rounds of parallel work in one kernel call, so that the GIL cannot set their pace.

Threads draw tickets for blocks. A block waits until all blocks of the earlier rounds are done, and
never for a thread to arrive, so any number of threads finishes the work.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.core import types

from lowdim.core.types import Array
from lowdim.runtime.jit import inlined
from lowdim.runtime.parallel import run_parallel, thread_count
from lowdim.runtime.simd.intrinsics import Code, instruction

NO_TICKET = -1
_DRAWN, _DONE = 0, 16  # the counters' places, a cache line or two apart
_SPINS = 400_000  # about 0.1 ms, after which a waiting thread gives up its core


class Rounds(NamedTuple):
    """The shared state. Ticket t is for block `t % n_blocks` of round `t // n_blocks`."""

    counters: Array
    n_rounds: int
    n_blocks: int
    most: int  # tickets that one call serves, since Ctrl-C is seen only between calls


def run_rounds(
    kernel: Callable[[Rounds, int], int], n_rounds: int, n_blocks: int, most: int
) -> None:
    """Call `kernel(rounds, ticket)` on all threads, until the last round is done.

    The kernel serves its ticket while `may_serve`, takes the next from `served`, and returns the
    one that it is left with.
    """
    rounds = Rounds(np.zeros(2 * _DONE, np.int64), n_rounds, n_blocks, most)
    abandoned = threading.Event()

    def work() -> None:
        try:
            ticket = kernel(rounds, NO_TICKET)
            while ticket < n_rounds * n_blocks and not abandoned.is_set():
                if rounds.counters[_DONE] < ticket - ticket % n_blocks:
                    time.sleep(0)
                else:
                    ticket = kernel(rounds, ticket)
        except BaseException:  # the others would wait for its ticket for ever
            abandoned.set()
            raise

    run_parallel([work] * min(thread_count(), n_blocks))


@instruction(types.int64)
def _fetch_add(code: Code, counters: Any, at: Any) -> Any:
    one = code.context.get_constant(types.int64, 1)
    return code.build.atomic_rmw("add", code.address(counters, at), one, "acq_rel")


@instruction(types.int64)
def _read(code: Code, counters: Any, at: Any) -> Any:
    return code.build.load_atomic(code.address(counters, at), "acquire", 8)


@inlined
def first_ticket(rounds: Rounds, ticket: int) -> int:
    """The ticket that a thread came with, or a new one."""
    return _fetch_add(rounds.counters, _DRAWN) if ticket == NO_TICKET else ticket


@inlined
def may_serve(rounds: Rounds, ticket: int) -> bool:
    """Whether the ticket is for a block, and its round begins within a short wait."""
    needed = ticket - ticket % rounds.n_blocks
    for _ in range(_SPINS if ticket < rounds.n_rounds * rounds.n_blocks else 0):
        if _read(rounds.counters, _DONE) >= needed:
            return True
    return False


@inlined
def served(rounds: Rounds) -> int:
    """Count a block as done, and draw the next ticket."""
    _fetch_add(rounds.counters, _DONE)
    return _fetch_add(rounds.counters, _DRAWN)
