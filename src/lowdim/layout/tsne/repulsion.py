"""t-SNE's repulsion, by whichever of the mesh and the tree suits the map as it now is."""

from collections.abc import Callable, Sequence

import numpy as np

from lowdim.core.types import Array
from lowdim.layout.tsne import fft
from lowdim.layout.tsne.barnes_hut import BarnesHutTree
from lowdim.layout.tsne.schedule import EXACT_REPULSION_UP_TO
from lowdim.runtime.parallel import run_parallel
from lowdim.runtime.simd.vector import WIDTH

_ANGLE = 0.25  # keeps the force within about 3 %, as the mesh does
_NODES_A_POINT = 10  # with more nodes than this, the transforms cost more than the tree
_ASKED_NODES, _ASKED_FACTOR = 1 << 18, 10  # the wider limits for a caller who asks for the FFT
_REGROUP_EVERY = 10


class Repulsion:
    """Each point's Σ w q (y − x) in `push`, and the sum Z of the similarity w over all pairs.

    A round is `compute`, and then `finish` on every range of points.
    """

    def __init__(self, shape: tuple[int, ...], method: str) -> None:
        self.method, self.size = method, shape[0]
        self.push = np.zeros((-(-self.size // WIDTH) * WIDTH, shape[1]), np.float32)
        self.sums = np.zeros(-(-self.size // WIDTH))
        self.mesh, self.on_mesh = fft.FFTRepulsion(), False
        self.tree: BarnesHutTree | None = None
        self.rounds = self.grouped_at = 0

    def compute(
        self,
        table: Array,
        low: Array,
        high: Array,
        beside: Sequence[Callable[[], None]] = (),
        precise: bool = False,
    ) -> None:
        """`beside` is other work, for the threads that a serial step would leave idle."""
        self.rounds += 1
        self.on_mesh = not precise and self._suits_mesh(high - low)
        if not self.on_mesh:
            run_parallel([*self._tree_tasks(table, low, high, precise), *beside])
            return

        def start() -> None:
            self.mesh.fit_around(low, high)
            self.mesh.spread(table)
            if self.mesh.is_small:
                self.sums[0] = self.mesh.convolve()

        self.sums[:] = 0
        run_parallel([start, *beside])
        if not self.mesh.is_small:
            self.sums[0] = self.mesh.convolve()

    def finish(self, table: Array, start: int, stop: int) -> None:
        if self.on_mesh:
            self.mesh.read(table[start:stop], self.push[start:stop])

    @property
    def normalizer(self) -> float:
        return max(float(self.sums.sum()) - self.size, 1e-12)

    @property
    def last_method(self) -> str | None:
        """How the latest round was computed, if there was one."""
        tree = "exact" if self._is_exact else "barnes_hut"
        return ("fft" if self.on_mesh else tree) if self.rounds else None

    @property
    def _is_exact(self) -> bool:
        is_small = self.size <= EXACT_REPULSION_UP_TO
        return self.method == "exact" or (self.method == "auto" and is_small)

    def _tree_tasks(
        self, table: Array, low: Array, high: Array, precise: bool
    ) -> list[Callable[[], None]]:
        exact = self._is_exact
        if self.tree is None:
            self.tree = BarnesHutTree.build(table)
        else:
            is_tiny = (high - low).max() < 0.1
            if not exact and not is_tiny and self.rounds - self.grouped_at >= _REGROUP_EVERY:
                self.tree.split(table)
                self.grouped_at = self.rounds
            self.tree.refit(table)
        # On a line the errors of the few balls do not average out, and more of them are cheap.
        angle = 0 if exact else _ANGLE / (4 if precise else 2 if table.shape[1] == 1 else 1)
        return self.tree.tasks(angle, self.push[: self.size], self.sums)

    def _suits_mesh(self, extent: Array) -> bool:
        # On a tiny map φ is so flat that the mesh's own error would exceed its slope.
        if len(extent) != 2 or self.method not in ("auto", "fft") or extent.max() < 0.5:
            return False
        most = _NODES_A_POINT * self.size
        if self.method == "fft":  # unless a few far points would make every iteration crawl
            most = max(_ASKED_NODES, _ASKED_FACTOR * most)
        return np.prod(fft.plan(extent)[1], dtype=float) <= min(fft.MOST_NODES, most)
