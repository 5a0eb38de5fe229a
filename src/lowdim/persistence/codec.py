"""A fitted model as JSON and a list of arrays, and back. docs/models.md gives the format."""

import datetime
import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from lowdim.core.errors import ParameterError
from lowdim.core.types import Array
from lowdim.methods.base import Embedding
from lowdim.neighbors.search import CPUSearch
from lowdim.persistence.schema import RECORDS

_NAMES = {kind: name for name, kind in RECORDS.items()}


class Flattener:
    """Each record and array is listed once, after its parts, so what was shared stays shared."""

    def __init__(self) -> None:
        self.objects: list[dict[str, Any]] = []
        self.arrays: dict[str, Array] = {}
        self._places: dict[int, tuple[int, Any]] = {}  # holding an object keeps its id its own

    def value(self, value: Any, name: str) -> Any:
        """`name` is that of the parameter or field, for messages."""
        if type(value) in _NAMES or isinstance(value, np.ndarray) or sp.issparse(value):
            if id(value) not in self._places:
                self.objects.append(self._object(value, name))
                self._places[id(value)] = len(self.objects) - 1, value
            return {"object": self._places[id(value)][0]}
        if isinstance(value, np.generic) and value.dtype.kind in "biuf":
            return {"scalar": [value.dtype.name, self.value(value.item(), name)]}
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list | tuple):
            items = [self.value(item, name) for item in value]
            return items if isinstance(value, list) else {"tuple": items}
        if isinstance(value, Mapping):
            return {"dict": [self.value(list(pair), name) for pair in value.items()]}
        if isinstance(value, datetime.date):  # a frame's columns may be named by dates
            kind = "datetime" if isinstance(value, datetime.datetime) else "date"
            return {kind: value.isoformat()}
        what = "a function" if callable(value) else f"a {type(value).__name__}"
        raise ParameterError(
            f"The model cannot be saved: {name.strip('_')} holds {what}, and a file holds only "
            "data. Fit it with named options or precomputed values, or use pickle."
        )

    def _object(self, value: Any, name: str) -> dict[str, Any]:
        if sp.issparse(value):
            parts = [self.value(a, name) for a in (value.data, value.indices, value.indptr)]
            return {"csr": parts, "shape": list(value.shape)}
        if isinstance(value, np.ndarray):
            if value.dtype == object:
                return {"items": self.value(value.tolist(), name)}
            member = f"{len(self.objects)}.npy"
            self.arrays[member] = value
            return {"array": member}
        groups = {
            group: {key: self.value(item, key) for key, item in items.items()}
            for group, items in _contents(value).items()
        }
        return {"record": _NAMES[type(value)], **groups}


def _contents(record: Any) -> dict[str, dict[str, Any]]:
    if isinstance(record, Embedding):
        given = _parameters(record)
        return {"fields": given, "state": {k: v for k, v in vars(record).items() if k not in given}}
    if isinstance(record, CPUSearch):
        names = inspect.signature(CPUSearch).parameters
        return {"fields": dict(zip(names, record.__reduce__()[1], strict=True))}
    if is_dataclass(record):
        return {"fields": {field.name: getattr(record, field.name) for field in fields(record)}}
    return {"fields": record._asdict()}


def _parameters(model: Embedding) -> dict[str, Any]:
    given = model.get_params(deep=False)
    if "callback" in given:
        given["callback"] = None
    if isinstance(given["random_state"], np.random.Generator | np.random.RandomState):
        given["random_state"] = model._seed  # which repeats the fit
    if hasattr(given.get("init"), "__array__"):
        given["init"] = np.asarray(given["init"], np.float64)
    return given


def rebuilt(objects: list[dict[str, Any]], read: Callable[[str], Array]) -> Any:
    """The last of the objects. Nothing is called but the constructors in RECORDS."""
    built: list[Any] = []
    for entry in objects:
        built.append(read(entry["array"]) if "array" in entry else _built(entry, built))
    return built[-1]


def _built(entry: dict[str, Any], built: list[Any]) -> Any:
    if "items" in entry:
        return np.array(_value(entry["items"], built), object)
    if "csr" in entry:
        parts, shape = tuple(_value(entry["csr"], built)), tuple(entry["shape"])
        matrix = sp.csr_array(parts, shape)
        matrix.check_format()
        return matrix
    given, state = (
        {key: _value(item, built) for key, item in entry.get(group, {}).items()}
        for group in ("fields", "state")
    )
    if entry["record"] not in RECORDS:
        raise ValueError(f"it holds the unknown record {entry['record']!r}")
    record = RECORDS[entry["record"]](**given)
    if isinstance(record, Embedding):
        record.__dict__.update(state)
    return record


def _value(node: Any, built: list[Any]) -> Any:
    match node:
        case list():
            return [_value(item, built) for item in node]
        case {"object": place}:
            return built[place]
        case {"tuple": items}:
            return tuple(_value(items, built))
        case {"dict": pairs}:
            return dict(_value(pairs, built))
        case {"scalar": [dtype, number]}:
            return np.dtype(dtype).type(_value(number, built))
        case {"float": text}:
            return float(text)
        case {"datetime": text}:
            return datetime.datetime.fromisoformat(text)
        case {"date": text}:
            return datetime.date.fromisoformat(text)
        case dict():
            raise ValueError(f"it holds the unknown value {list(node)}")
    return node
