"""Dozens of threads give the bits of one, and a failure in one strands no other."""

import itertools

import numpy as np
import pytest
from numba import njit
from numpy.testing import assert_array_equal

import lowdim
from lowdim.runtime.parallel import execution_context
from lowdim.runtime.rounds import first_ticket, may_serve, run_rounds, served


@njit(nogil=True)
def mix_cells(cells, rounds, ticket):
    """In each round, a block's cell becomes a sum over all cells of the round before."""
    ticket = first_ticket(rounds, ticket)
    for _ in range(rounds.most):
        if not may_serve(rounds, ticket):
            break
        row, block = ticket // rounds.n_blocks, ticket % rounds.n_blocks
        cells[row + 1, block] = (cells[row].sum() + block) % 1009 + 1
        ticket = served(rounds)
    return ticket


@pytest.mark.parametrize(("n_jobs", "most"), [(1, 1000), (2, 1), (16, 3)])
def test_a_round_sees_all_of_the_one_before(n_jobs, most):
    cells = np.zeros((201, 40), np.int64)
    with execution_context(n_jobs):
        run_rounds(lambda *state: mix_cells(cells, *state), 200, 40, most)
    assert_array_equal(cells[1:], (cells[:-1].sum(axis=1)[:, None] + np.arange(40)) % 1009 + 1)


@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_a_thread_that_fails_with_a_ticket_ends_the_rounds(error):
    cells, calls = np.zeros((201, 40), np.int64), itertools.count()

    def kernel(*state):
        ticket = mix_cells(cells, *state)
        if next(calls) == 50:
            raise error
        return ticket

    with execution_context(4), pytest.raises(error):
        run_rounds(kernel, 200, 40, 2)
    assert not cells[-1].any()


@pytest.mark.parametrize(
    ("method", "options"),
    [(lowdim.UMAP, {"n_epochs": 15}), (lowdim.TSNE, {"max_iter": 20, "perplexity": 5})],
)
def test_a_large_map_has_the_same_bits_on_48_threads(method, options):
    # Enough rows for the parallel transpose, tiles of points, and strips of t-SNE's grid.
    X = np.random.default_rng(0).normal(size=(35_000, 12))
    one, many = (method(init=9 * X[:, :2], n_jobs=n, **options).fit_transform(X) for n in (1, 48))
    assert_array_equal(one, many)


def test_epochs_in_one_call_are_those_taken_one_by_one():
    X = np.random.default_rng(0).normal(size=(900, 5))
    together, apart = (lowdim.UMAP(n_epochs=31, callback=c).fit(X) for c in (None, lambda step: 0))
    assert_array_equal(together.embedding_, apart.embedding_)
