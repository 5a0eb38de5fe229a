"""The users' own columns, as the page takes them."""

import base64
from collections.abc import Mapping
from typing import Any

import numpy as np

from lowdim.core.parameters import refuse
from lowdim.core.types import Array
from lowdim.evaluation.report.palette import OTHER, class_colors
from lowdim.quality.labels import MOST_CLASSES, Classes, as_classes, classes_or_values
from lowdim.quality.rows import Rows

Values = Classes | Array
_MOST_CELLS = 2_000_000  # of the features; more would make the page slow to open
_FEWEST_FEATURES, _MOST_FEATURES = 8, 1000  # some at any size, and no more than a menu can list


def own_columns(X: Any, rows: Rows) -> tuple[list[tuple[str, Array]], int]:
    """Copies of the first columns of a data frame, and how many columns that leaves out."""
    names = rows.points.columns
    if names is None or rows.points.is_precomputed:
        return [], 0
    count = features_kept(len(rows), len(names))
    cells = getattr(X, "iloc", X)  # by position, since pandas allows a name twice
    return [(str(names[i]), np.array(cells[:, i])) for i in range(count)], len(names) - count


def features_kept(n_rows: int, n_features: int) -> int:
    """How many of the first feature columns the page carries."""
    return min(n_features, max(_MOST_CELLS // n_rows, _FEWEST_FEATURES), _MOST_FEATURES)


def given_columns(columns: Any, n_rows: int) -> list[tuple[str, Values]]:
    """Check the argument `columns`, and read each as classes or as a quantity."""
    if columns is None:
        return []
    if isinstance(columns, Mapping) or (hasattr(columns, "iloc") and hasattr(columns, "columns")):
        named = list(columns.items())
    elif hasattr(columns, "get_columns"):
        named = [(column.name, column) for column in columns.get_columns()]
    else:
        refuse("columns", type(columns), "a data frame or a dict of columns")
    return [
        (str(name), classes_or_values(values, n_rows, f"The column {name!r}"))
        for name, values in named
    ]


def encode(name: str, column: Values, shown: Array) -> dict[str, Any]:
    """One column's entry in the page's data."""
    if not isinstance(column, Classes):
        values = column[shown]
        if values.dtype.kind in "iu" and np.abs(values.astype(float)).max() >= 2**53:
            return encode(name, as_classes(column), shown)  # JavaScript would round them
        narrow = values.dtype in (np.float16, np.float32)
        return {"name": name, "values": packed(values, "f4" if narrow else "f8")}
    present, codes = np.unique(np.r_[-1, column.codes[shown]], return_inverse=True)
    classes = Classes(tuple(column.names[code] for code in present[1:]), codes[1:] - 1)
    colored = classes.largest(MOST_CLASSES)
    return {
        "name": name,
        "names": classes.names,
        "codes": packed(classes.codes, "i4"),
        "colored": colored.tolist(),
        "colors": [*class_colors(len(colored)), OTHER],
    }


def packed(values: Array, dtype: str) -> dict[str, str]:
    """An array as base64, which the page's script unpacks."""
    data = np.ascontiguousarray(values, "<" + dtype).tobytes()
    return {"dtype": dtype, "base64": base64.b64encode(data).decode()}
