"""The features that are most worth drawing on a map."""

from collections.abc import Iterator
from itertools import chain, zip_longest

import numpy as np

from lowdim.core.types import Array
from lowdim.evaluation.explain.effects import Catalog, Feature
from lowdim.evaluation.explain.grouping import Grouping
from lowdim.evaluation.explain.names import name_terms

_MOST_REGIONS, _REGION_ROWS = 64, 10  # that a map is cut into, and the fewest rows in each


def leading_features(
    catalog: Catalog, Y: Array, grouping: Grouping | None, count: int
) -> list[Feature]:
    """The top traits of each group in turn, and then the features that the map orders best.

    A category counts once, whichever of its levels stands out.
    """
    found: dict[tuple[int, int], Feature] = {}
    for index in chain(_of_groups(catalog, grouping, count), _of_regions(catalog, Y)):
        block, place, _ = feature = catalog[index]
        found.setdefault((id(block), 0 if block.kind == "level" else place), feature)
        if len(found) == count:
            break
    return list(found.values())


def _of_groups(catalog: Catalog, grouping: Grouping | None, count: int) -> Iterator[int]:
    """Yield the first clear trait of each of the largest groups, then the second, and so on."""
    if grouping is None:
        return
    sums = catalog.rank_sums(grouping.codes, len(grouping.sizes))
    lists = []
    sizes = grouping.sizes[:-1]
    for group in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        ranking = catalog.ranking(sums, group, sizes[group])
        clear = ranking.order[ranking.is_clear[ranking.order]][:count].tolist()
        lists.append(name_terms(catalog, ranking, sums, group)[:1] + clear)
    yield from (index for turn in zip_longest(*lists) for index in turn if index is not None)


def _of_regions(catalog: Catalog, Y: Array) -> Iterator[int]:
    """Yield the features by the share of their ranks' variance that lies between a map's regions.

    That is Kruskal and Wallis's η², which unlike a correlation also sees islands and rings.
    """
    regions = [np.arange(len(Y))]
    while len(regions) < 2 or (
        len(regions) < _MOST_REGIONS and len(regions[-1]) >= 2 * _REGION_ROWS
    ):
        regions = [half for rows in regions for half in _halves(Y, rows)]
    parts = np.empty(len(Y), int)
    for part, rows in enumerate(regions):
        parts[rows] = part
    sums = catalog.rank_sums(parts, len(regions))
    between = (sums.sums**2 / np.maximum(sums.sizes, 1)).sum(axis=1)
    usable = np.flatnonzero((sums.squares > 0) & (catalog.kinds != "middle"))
    # Less what chance gives, as it gives much to a column that few rows have.
    chance = ((sums.sizes > 0).sum(axis=1) - 1)[usable] / (sums.n_known[usable] - 1)
    yield from usable[np.argsort(chance - between[usable] / sums.squares[usable], kind="stable")]


def _halves(Y: Array, rows: Array) -> list[Array]:
    """Some rows, cut in two across their widest coordinate."""
    along = Y[rows, np.ptp(Y[rows], axis=0).argmax()]
    return np.array_split(rows[np.argsort(along, kind="stable")], 2)
