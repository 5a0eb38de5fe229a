"""Cliff's delta of every feature, whether chance could give it, and so the order of the features.

docs/explain.md has the formulas.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, rel_entr

from lowdim.core.types import Array
from lowdim.evaluation.explain.features import Features
from lowdim.evaluation.explain.ranks import RankSums, joined, rank_sums
from lowdim.runtime.memory import require_memory

FEWEST_ROWS = 5  # on each side, for any effect to be clear
FALSE_ALARMS = 0.01  # the share of random groups that have a clear trait
LEAST_EFFECT, LEAST_WORD_EFFECT = 0.1, 0.05  # smaller ones are negligible, however certain
WORD_RATIO = 2  # a distinctive word is so many times as frequent in the group as outside it
COUNT_RATIO = 1.25  # likewise a marker's share of all counts
MIDDLE_MARGIN = 0.1  # by which nearness to the median must beat the value itself, to stand for it
_BYTES = 40  # for each feature and part, while the sums are gathered


class Feature(NamedTuple):
    """One of a table's features."""

    block: Features
    place: int
    is_folded: bool  # it is the value's nearness to the median, not the value

    @property
    def kind(self) -> str:
        return "middle" if self.is_folded else self.block.kind


class Ranking(NamedTuple):
    """One group's effects. All but `order` have a value for each feature."""

    order: Array  # the features worth listing, best first
    effects: Array
    is_clear: Array
    coverage: Array  # the share of the group's rows that have a value
    shares: Array  # of those, the share in which an indicator is 1


@dataclass(frozen=True)
class Catalog:
    """All features of a table in one sequence. Quantities are followed by their folded twins."""

    blocks: list[Features]

    @cached_property
    def _spans(self) -> list[tuple[Features, bool]]:
        return [(b, folded) for b in self.blocks for folded in (False, True)[: 1 + _is_folded(b)]]

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0, *(len(block.columns) for block, _ in self._spans)])

    @cached_property
    def kinds(self) -> Array:
        kinds = ["middle" if folded else block.kind for block, folded in self._spans]
        return np.repeat(kinds, np.diff(self._starts))

    def __getitem__(self, index: int) -> Feature:
        span = int(np.searchsorted(self._starts, index, "right")) - 1
        block, is_folded = self._spans[span]
        return Feature(block, int(index - self._starts[span]), is_folded)

    def rank_sums(self, parts: Array, n_parts: int) -> RankSums:
        """Every feature's rank sums."""
        require_memory(
            int(self._starts[-1]) * n_parts * _BYTES,
            f"Comparing {self._starts[-1]:,} features among {n_parts:,} groups",
            "Choose fewer columns, or merge groups.",
        )
        found = (rank_sums(block, parts, n_parts, _is_folded(block)) for block in self.blocks)
        return joined([sums for some in found for sums in some])

    def ranking(self, sums: RankSums, part: int, n_rows: int) -> Ranking:
        """Compare a part of `n_rows` rows with all the others."""
        total, inside = sums.sums[:, part], sums.sizes[:, part].astype(np.float64)
        outside, is_word = sums.n_known - inside, self.kinds == "word"
        effects = 2 * total / np.maximum(inside * outside, 1)
        shares = (sums.n_nonzero + effects * outside) / np.maximum(sums.n_known, 1)
        is_clear = (
            (np.minimum(inside, outside) >= FEWEST_ROWS)
            & (abs(effects) >= np.where(is_word, LEAST_WORD_EFFECT, LEAST_EFFECT))
            & (_deviates(total, inside, sums) > _threshold(sums))
        )
        is_clear &= ~_is_due_to_depth(sums, part, effects)
        is_listed = (effects != 0) & self._best_of_columns(effects)
        is_listed &= ~is_word | (WORD_RATIO * effects >= (WORD_RATIO - 1) * shares - 1e-12)
        is_absence = (self.kinds == "count") & (effects < 0)
        listed = np.flatnonzero(is_listed)
        keys = -abs(effects[listed]), is_absence[listed], ~is_clear[listed]
        return Ranking(listed[np.lexsort(keys)], effects, is_clear, inside / n_rows, shares)

    def _best_of_columns(self, effects: Array) -> Array:
        """A mask that drops each feature which repeats what another of its column says better."""
        is_best = np.ones(len(effects), bool)
        for (block, is_folded), start in zip(self._spans, self._starts, strict=False):
            own = slice(start, start + len(block.columns))
            if is_folded:
                plain = slice(start - len(block.columns), start)
                is_best[own] = abs(effects[own]) > abs(effects[plain]) + MIDDLE_MARGIN
                is_best[plain] = ~is_best[own]
            elif block.kind == "level":
                is_best[own] = (effects[own] > 0) | (-effects[own] > effects[own].max())
        return is_best


def _is_folded(block: Features) -> bool:
    """Whether a group can stand out by lying in the middle of these features' ranges."""
    return block.kind in ("quantity", "date", "ordered")


def _deviates(total: Array, inside: Array, sums: RankSums) -> Array:
    """How far each rank sum is from that of a random group, as a standard normal deviate.

    A rare word's sum is far from normal, so this is the signed root deviance of the Poisson
    variable that has the same variance and skewness.
    """
    squares, n = np.where(sums.squares > 0, sums.squares, 1), np.maximum(sums.n_known, 3)
    variance = np.maximum(inside * (n - inside), 1) * squares / (n * (n - 1.0))
    jump = np.sign(total) * sums.cubes / squares * (n - 2 * inside) / (n - 2)
    excess = np.maximum(jump * abs(total) / variance, 1e-4)
    shrinking = 2 * ((1 + excess) * np.log1p(excess) - excess) / excess**2
    return abs(total) * np.sqrt(shrinking / variance)


def _is_due_to_depth(sums: RankSums, part: int, effects: Array) -> Array:
    """A mask of the counts whose pooled share in a part does not bear out their ranks.

    Rows with larger totals hold fewer zeros, so they outrank the others even as shares.
    """
    inside, total = sums.counts[:, part].astype(np.float64), sums.total_counts
    if not total.any():
        return np.zeros(len(effects), bool)
    expected = total * inside.sum() / total.sum()
    own, others = inside * (total - expected), (total - inside) * expected
    is_large = np.where(effects > 0, own >= COUNT_RATIO * others, others >= COUNT_RATIO * own)
    deviance = 2 * (rel_entr(inside, expected) + rel_entr(total - inside, total - expected))
    is_certain = (deviance > _threshold(sums) ** 2) | (total % 1 > 0).any()  # if not Poisson counts
    return (total > 0) & ~(is_large & is_certain)


def _threshold(sums: RankSums) -> float:
    """The deviate that a random group passes, on either side of any feature, only rarely."""
    return float(-ndtri(FALSE_ALARMS / 2 / max(int(np.count_nonzero(sums.squares)), 1)))
