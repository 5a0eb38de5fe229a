"""Fitted models on disk: a ZIP archive of JSON and arrays."""

import json
import os
import zipfile
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lowdim.core.atomic import Output, staged
from lowdim.core.errors import InputError, LowdimError, ParameterError
from lowdim.core.fields import SchemaError, State, require
from lowdim.core.remote import ShardFiles
from lowdim.core.types import Array
from lowdim.data.points import Points
from lowdim.methods.base import Embedding
from lowdim.methods.registry import METHODS, method_of
from lowdim.neighbors.nearest import NearestNeighbors
from lowdim.neighbors.search import SearchOptions
from lowdim.persistence.arrays import read_array
from lowdim.persistence.codec import decode, encode
from lowdim.persistence.migrations import from_format_1
from lowdim.persistence.schema import OpenShards, from_document, to_document
from lowdim.persistence.shards import ending, retire_shards, shard_files, write_shards
from lowdim.preprocessing.table_model import TableModel, is_table_pipeline
from lowdim.runtime.backend import backend_for
from lowdim.runtime.memory import require_memory
from lowdim.runtime.parallel import execution_context

FORMAT, VERSION = "lowdim model", 2
_INDEX = "model.json"
_HEADER = ("format", "version", "lowdim")


def save(model: Embedding | TableModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that `lowdim.load` opens without running any code.

    The file holds the fitted rows, which new ones are placed among. After a fit on Dask they
    go into a folder beside it, `<path>.<mark>.shards`, a few shards at a time.

    Parameters
    ----------
    model : fitted estimator, TableModel or Pipeline
        One of lowdim's own, or a pipeline of a `TableEncoder` and one, which loads as a
        `TableModel`. A callable metric or kernel cannot be saved, and a callback is left out.
    path : str or path
        The file to write. An earlier one is replaced only when the new one is whole.

    Examples
    --------
    >>> import lowdim, tempfile
    >>> model = lowdim.ClassicalMDS().fit(np.random.default_rng(0).random((50, 3)))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, Path(folder, "model.lowdim"))
    ...     loaded = load(Path(folder, "model.lowdim"))
    >>> np.array_equal(loaded.embedding_, model.embedding_)
    True
    """
    model = TableModel.from_model(model) if is_table_pipeline(model) else model
    estimator = model.estimator if isinstance(model, TableModel) else model
    method = method_of(estimator)
    if method is None or type(estimator) is not METHODS[method].load():
        raise ParameterError(
            f"model must be one of lowdim's own estimators; got a {type(estimator).__name__}."
        )
    name = os.fspath(path)
    with staged([name], []) as outputs:
        write_model(model, outputs[name])


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file from `lowdim.save`, or from `lowdim embed --save-model`.

    Parameters
    ----------
    path : str or path
        The saved model. One that was fitted on Dask needs its folder of shards beside it, which
        the current cluster's workers read, or else this process.

    Returns
    -------
    estimator or TableModel
        What was saved. The command saves a `lowdim.TableModel`, which also applies its
        `TableEncoder`.

    Examples
    --------
    >>> import lowdim, tempfile
    >>> model = lowdim.ClassicalMDS().fit(np.random.default_rng(0).random((50, 3)))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, Path(folder, "model.lowdim"))
    ...     loaded = load(Path(folder, "model.lowdim"))
    >>> loaded.transform([[0.5, 0.5, 0.5]]).shape
    (1, 2)
    """
    with open(path, "rb") as stream:
        try:
            return _read_model(stream, os.fspath(path))
        except Exception as error:  # zipfile alone raises six types on a damaged file
            # A plain LowdimError tells of an absent extra, and a ParameterError of a faulty file.
            if isinstance(error, InputError | MemoryError) or type(error) is LowdimError:
                raise
            cause = str(error).rstrip(".") or type(error).__name__
            raise InputError(f"{path} is damaged, or is not a lowdim model: {cause}.") from error


def write_model(model: Embedding | TableModel, output: Output) -> None:
    """Write a model's archive and any shards, unless it is one that `load` would refuse."""
    estimator = model.estimator if isinstance(model, TableModel) else model
    check_is_fitted(estimator)
    search: Any = estimator._nearest.search
    shards = search.export_shards() if estimator._points.is_remote else None
    document = to_document(model, shards)
    encode(document, {})  # whatever is refused is refused before the shards are fetched
    try:
        _checked_model(document, lambda *_: estimator._nearest)
    except SchemaError as error:
        raise ParameterError(f"The model cannot be saved as it now is: {error}.") from None
    with output.writing() as file:
        retire_shards(output)
        if shards:
            shards["checksums"] = write_shards(search.shard_rows(), output)
        _write_archive(document, file, ending(shards["checksums"]) if shards else b"")


def _write_archive(document: State, file: Path, comment: bytes) -> None:
    arrays: dict[str, Array] = {}
    header = dict(zip(_HEADER, (FORMAT, VERSION, version("lowdim")), strict=True))
    text = json.dumps(header | encode(document, arrays), allow_nan=False)
    # A ZipInfo carries no time, so equal models give equal files.
    with zipfile.ZipFile(file, "w") as archive:
        archive.comment = comment
        archive.writestr(zipfile.ZipInfo(_INDEX), text, zipfile.ZIP_DEFLATED)
        for member, array in arrays.items():
            is_large = array.nbytes > 1 << 30
            with archive.open(zipfile.ZipInfo(member), "w", force_zip64=is_large) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)


def _read_model(stream: IO[bytes], name: str) -> Embedding | TableModel:
    with zipfile.ZipFile(stream) as archive:
        sizes = sum(member.file_size for member in archive.infolist())
        require_memory(sizes, f"Opening {name}", "Open it on a larger machine.")
        index = json.loads(archive.read(_INDEX))
        require(index.get("format") == FORMAT, f"its {_INDEX} is another program's")
        if index["version"] > VERSION:
            raise InputError(
                f"{name} has format {index['version']}, from lowdim {index['lowdim']}, and this "
                f"release reads formats up to {VERSION}. Upgrade lowdim to open it."
            )
        if member := archive.testzip():
            raise ValueError(f"{member} fails its checksum")
        read = cache(partial(_read_array, archive))
        if index["version"] == 1:
            document = from_format_1(index, read)
        else:
            document = decode({k: v for k, v in index.items() if k not in _HEADER}, read)
    return _checked_model(document, partial(_open_shards, name))


def _read_array(archive: zipfile.ZipFile, member: str) -> Array:
    with archive.open(member) as stored:
        return read_array(stored, archive.getinfo(member).file_size, member)


def _open_shards(
    model: str, points: Points, shards: State, options: SearchOptions
) -> NearestNeighbors:
    files = ShardFiles(shard_files(model, shards["checksums"]))
    nearest: NearestNeighbors = backend_for(files).open_shards(files, points, shards, options)
    return nearest


def _checked_model(document: State, open_shards: OpenShards) -> Embedding | TableModel:
    # What a model derives on loading rounds as in its fit only with BLAS on one thread.
    with execution_context(1, False):
        return from_document(document, open_shards)
