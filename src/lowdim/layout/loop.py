"""The loop that steps every iterative method, with its progress bar and callback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from lowdim.core.parameters import refuse
from lowdim.core.types import Array
from lowdim.data.duplicates import UniqueRows
from lowdim.runtime.progress import progress


@dataclass(frozen=True)
class Step:
    """What a callback sees. `iteration` counts from 1, and `coordinates` is its own copy."""

    iteration: int
    cost: float
    coordinates: Array


Callback = Callable[[Step], Any]


class Optimizer(Protocol):
    def step(self, iteration: int) -> bool:
        """Move the points once. Return whether they have converged."""

    def cost(self) -> float: ...

    def coordinates(self) -> Array: ...


def check_callback(callback: Any) -> Callback | None:
    if callback is not None and not callable(callback):
        refuse("callback", callback, "a function of one step, or None")
    return callback


class Run(NamedTuple):
    n_iter: int
    was_stopped: bool  # by the callback


def optimize(optimizer: Optimizer, most: int, callback: Callback | None, unique: UniqueRows) -> Run:
    """Step until convergence, a callback's True or `most` iterations."""
    with progress("Laying out", most) as report:
        for iteration in range(most):
            finished = optimizer.step(iteration)
            report(iteration + 1)
            if callback:
                rows = optimizer.coordinates()[unique.inverse]
                answer = callback(Step(iteration + 1, optimizer.cost(), rows))
                # Only True itself, so that a lambda which ends in, say, a plot stops nothing.
                if answer is True or answer is np.True_:
                    return Run(iteration + 1, True)
            if finished:
                return Run(iteration + 1, False)
    return Run(most, False)
