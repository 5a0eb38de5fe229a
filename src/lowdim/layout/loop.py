"""The loop that steps every iterative method, with its progress bar and callback."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from lowdim.core.parameters import refuse
from lowdim.core.types import Array
from lowdim.data.duplicates import UniqueRows
from lowdim.runtime.progress import progress


@dataclass(frozen=True)
class Step:
    """The state of a fit after one iteration, as an estimator's `callback` receives it.

    Attributes
    ----------
    iteration : int
        The iteration or epoch that has just ended, counted from 1.
    cost : float
        What the method minimises: UMAP's cross-entropy on a sample of edges, t-SNE's KL
        divergence, another neighbour embedding's loss, or a stress.
    coordinates : ndarray of shape (n_rows, n_components)
        The map so far. It is a copy, which the callback may keep or change.

    Examples
    --------
    >>> from lowdim import UMAP
    >>> X, steps = np.random.default_rng(0).random((100, 3)), []
    >>> model = UMAP(n_epochs=3, callback=steps.append).fit(X)
    >>> [step.iteration for step in steps], steps[-1].coordinates.shape
    ([1, 2, 3], (100, 2))
    """

    iteration: int
    cost: float
    coordinates: Array


Callback = Callable[[Step], Any]


class Optimizer(Protocol):
    """What the loop needs of an iterative method."""

    def step(self, iteration: int) -> bool:
        """Move the points once. Return whether they have converged."""

    def cost(self) -> float:
        """The objective at the current coordinates."""

    def coordinates(self) -> Array:
        """The points' current coordinates."""


@runtime_checkable
class Runner(Protocol):
    """An optimiser that never stops early, and takes many steps faster than one at a time."""

    def run(self, first: int, stop: int) -> int:
        """Take some steps from `first`, up to `stop`. Return the next one's number."""


def check_callback(callback: Any) -> Callback | None:
    if callback is not None and not callable(callback):
        refuse("callback", callback, "a function of one step, or None")
    return callback


class Run(NamedTuple):
    """How the loop ended."""

    n_iter: int
    was_stopped: bool  # by the callback


def optimize(optimizer: Optimizer, most: int, callback: Callback | None, unique: UniqueRows) -> Run:
    """Step until convergence, a callback's True or `most` iterations."""
    with progress("Laying out", most) as report:
        done = 0
        while done < most and not callback and isinstance(optimizer, Runner):
            report(done := optimizer.run(done, most))
        for iteration in range(done, most):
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
