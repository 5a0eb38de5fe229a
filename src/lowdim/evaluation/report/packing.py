"""Arrays and texts as the page's JSON holds them: without loss, and compressed unless small.

`script/data.js` unpacks them.
"""

import base64
import json
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from lowdim.core.sampling import evenly
from lowdim.core.types import Array

_SMALL = 1024  # bytes; fewer gain little, and a browser is slow to start inflating
_MOST_DECIMALS = 6
_TRIED_VALUES = 100  # rule out most counts of decimals before all values are checked


def packed(values: Array) -> dict[str, Any]:
    """Numbers, in the narrowest of JavaScript's arrays that holds them all."""
    values = values.ravel()
    if values.dtype.kind == "f":
        if values.nbytes >= _SMALL and (decimals := _as_decimals(values)):
            return decimals
        return _packed(values, "f4" if values.itemsize <= 4 else "f8")
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    fitting = (f"i{size}" for size in (1, 2, 4) if largest < 2 ** (8 * size - 1))
    return _packed(values, next(fitting, "f8"))


def packed_texts(texts: Sequence[str]) -> Any:
    """A list of texts."""
    data = json.dumps(texts, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
    return list(texts) if len(data) < _SMALL else _deflated(data, "json")


def size_of(entry: Any) -> int:
    """The bytes that an entry adds to the page."""
    return len(json.dumps(entry))


def _packed(values: Array, dtype: str) -> dict[str, Any]:
    values = np.ascontiguousarray(values, "<" + dtype)
    if values.nbytes < _SMALL:
        return {"dtype": dtype, "base64": base64.b64encode(values.tobytes()).decode()}
    # All first bytes, then all second ones: the high bytes of numbers vary little.
    return _deflated(values.view(np.uint8).reshape(len(values), -1).T.tobytes(), dtype)


def _deflated(data: bytes, dtype: str) -> dict[str, Any]:
    text = base64.b64encode(zlib.compress(data, 4)).decode()
    return {"dtype": dtype, "base64": text, "isDeflated": True}


def _as_decimals(values: Array) -> dict[str, Any] | None:
    """Floats as whole numbers and a divisor, if that is exact. As floats, they hardly compress."""
    some = values[evenly(_TRIED_VALUES, len(values))]
    for divisor in (10**decimals for decimals in range(_MOST_DECIMALS + 1)):
        if (
            _multiples(some, divisor) is not None
            and (whole := _multiples(values, divisor)) is not None
        ):
            return packed(whole) | ({"divisor": divisor} if divisor > 1 else {})
    return None


def _multiples(values: Array, divisor: int) -> Array | None:
    """The int32s that give the values when divided, or None if there are none."""
    if not (np.abs(values) < np.float64(2**31 / divisor - 1)).all():
        return None
    whole = np.round(values.astype(np.float64) * divisor)
    is_exact = np.array_equal((whole / divisor).astype(values.dtype), values)
    return whole.astype(np.int32) if is_exact else None
