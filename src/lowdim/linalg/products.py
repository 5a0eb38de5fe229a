"""Matrix products that sum in one order, so that a row's bits do not depend on its batch."""

import numpy as np

from lowdim.core.types import Array
from lowdim.runtime.jit import inlined, jit
from lowdim.runtime.parallel import parallel_for
from lowdim.runtime.simd.integers import add_pair_products, as_floats
from lowdim.runtime.simd.intrinsics import WIDTH
from lowdim.runtime.simd.vector import load, splat, splat_from, store

# Rows in a GEMM tile: 6 × 16 sums, a panel's vector and a factor fill AVX2's sixteen registers.
TILE = 6
_BLOCK_CELLS = 1 << 17  # a block's float64 copy, of 1 MB, stays in cache


def rowwise_product(rows: Array, matrix: Array) -> Array:
    """rows @ matrix. Unlike with BLAS, a row's bits do not depend on the other rows."""
    out, columns = np.empty((len(rows), matrix.shape[1])), np.array(matrix.T, np.float64, order="C")

    def work(start: int, stop: int) -> None:
        _multiply(np.array(rows[start:stop], np.float64, order="C"), columns, out[start:stop])

    parallel_for(work, len(rows), _BLOCK_CELLS // rows.shape[1])
    return out


def weighted_mean(table: Array, indices: Array, weights: Array) -> Array:
    """The weighted mean of the table's rows that each row of `indices` names.

    Sums run in order, so padding changes no bit.
    """
    weights = np.where(indices < 0, 0.0, weights)
    sums, totals = np.zeros((len(indices), table.shape[1])), np.zeros((len(indices), 1))
    for column, weight in zip(indices.T, weights.T[:, :, None], strict=True):
        sums += weight * table[column]
        totals += weight
    return sums / totals


@jit
def _multiply(rows: Array, columns: Array, out: Array) -> None:
    for i in range(len(rows)):
        for j in range(len(columns)):
            total = 0.0
            for k in range(rows.shape[1]):
                total += rows[i, k] * columns[j, k]
            out[i, j] = total


@inlined
def multiply_tile(tile: Array, panels: Array, panel: int, out: Array) -> None:
    """The GEMM micro-kernel: write the products of a tile of six rows with one panel.

    A panel holds sixteen points, one to a lane, as a vector for each column.
    """
    width = tile.shape[1]
    a = b = c = d = e = f = splat(0)
    for column in range(width):
        vector = load(panels, (panel * width + column) * WIDTH)
        a += splat_from(tile, column) * vector
        b += splat_from(tile, column + width) * vector
        c += splat_from(tile, column + 2 * width) * vector
        d += splat_from(tile, column + 3 * width) * vector
        e += splat_from(tile, column + 4 * width) * vector
        f += splat_from(tile, column + 5 * width) * vector
    store(out, 0, a)
    store(out, WIDTH, b)
    store(out, 2 * WIDTH, c)
    store(out, 3 * WIDTH, d)
    store(out, 4 * WIDTH, e)
    store(out, 5 * WIDTH, f)


@inlined
def multiply_codes(tile: Array, panels: Array, panel: int, out: Array) -> None:
    """The same micro-kernel for int16. A panel has a vector of pairs for every two columns."""
    width = tile.shape[1]
    a = b = c = d = e = f = splat(0)
    for pair in range(panels.shape[1]):
        at, column = (panel * panels.shape[1] + pair) * 2 * WIDTH, 2 * pair
        a = add_pair_products(a, panels, at, tile, column)
        b = add_pair_products(b, panels, at, tile, column + width)
        c = add_pair_products(c, panels, at, tile, column + 2 * width)
        d = add_pair_products(d, panels, at, tile, column + 3 * width)
        e = add_pair_products(e, panels, at, tile, column + 4 * width)
        f = add_pair_products(f, panels, at, tile, column + 5 * width)
    store(out, 0, as_floats(a))
    store(out, WIDTH, as_floats(b))
    store(out, 2 * WIDTH, as_floats(c))
    store(out, 3 * WIDTH, as_floats(d))
    store(out, 4 * WIDTH, as_floats(e))
    store(out, 5 * WIDTH, as_floats(f))
