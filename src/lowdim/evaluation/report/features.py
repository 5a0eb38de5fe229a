"""Which of the columns of X the page has room for."""

from collections.abc import Callable
from typing import Any

import scipy.sparse as sp

from lowdim.core.matrices import as_dense
from lowdim.core.types import Array
from lowdim.evaluation.report.columns import FEWEST_FEATURES, MOST_CELLS, FeatureColumns, encode
from lowdim.evaluation.report.packing import size_of

_MOST_FEATURES = 1000  # no more than a menu can list


def choose_features(
    features: FeatureColumns, telling: Callable[[int], list[str]], usual: int, most: int
) -> dict[str, tuple[Array, dict[str, Any]]]:
    """The values and the entry of each column that fits, in the table's order.

    They get `usual` bytes, and the first few up to `most`. If that leaves some out, those that
    `telling(count)` names come first.
    """
    X, places = features.values, {name: j for j, name in enumerate(features.names)}
    X = X.tocsc() if sp.issparse(X) else X
    count = min(max(MOST_CELLS // X.shape[0], FEWEST_FEATURES), _MOST_FEATURES)
    encoded: dict[str, tuple[Array, dict[str, Any]]] = {}

    def fitting(names: list[str]) -> list[str]:
        used = 0
        for i, name in enumerate(names[:count]):
            if name not in encoded:
                values = as_dense(X[:, [places[name]]])[:, 0]
                values = values.astype(int) if values.dtype == bool else values
                encoded[name] = values, encode(name, values, is_feature=True)
            used += size_of(encoded[name][1])
            if used > (most if i < FEWEST_FEATURES else min(usual, most)):
                return names[:i]
        return names[:count]

    if len(places) > count or len(chosen := fitting([*places])) < len(places):
        first = [name for name in telling(count) if name in places]
        chosen = fitting([*dict.fromkeys([*first, *places])])
    return {name: encoded[name] for name in sorted(chosen, key=places.__getitem__)}
