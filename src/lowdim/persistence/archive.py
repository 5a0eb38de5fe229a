"""Fitted models on disk: a ZIP archive of JSON and arrays."""

import json
import os
import zipfile
from importlib.metadata import version
from pathlib import Path
from typing import IO, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from lowdim.core.atomic import staged
from lowdim.core.errors import InputError, LowdimError, ParameterError
from lowdim.core.remote import refuse_to_gather
from lowdim.core.types import Array
from lowdim.methods.base import Embedding
from lowdim.persistence.codec import Flattener, rebuilt
from lowdim.persistence.schema import RECORDS
from lowdim.preprocessing.table_model import TableModel

FORMAT, VERSION = "lowdim model", 1
_INDEX = "model.json"


def save(model: Embedding | TableModel, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator to a file that `lowdim.load` opens without running any code.

    The file holds the fitted rows, which new ones are placed among. It replaces an earlier file
    only when it is whole. A callable metric or kernel cannot be saved, and a callback is left out.
    """
    if not isinstance(model, Embedding | TableModel) or type(model) not in RECORDS.values():
        raise ParameterError(
            f"model must be one of lowdim's own estimators; got a {type(model).__name__}."
        )
    name = os.fspath(path)
    with staged([name], []) as outputs, outputs[name].writing() as file:
        write_model(model, file)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a file from `lowdim.save`, or from `lowdim embed --save-model`.

    The first gives the estimator. The second gives a `lowdim.TableModel`, which also applies the
    command's choice of columns, its scaling and its PCA.
    """
    with open(path, "rb") as stream:
        try:
            return _read_model(stream, os.fspath(path))
        except (LowdimError, MemoryError):
            raise
        except Exception as error:  # zipfile alone raises six types on a damaged file
            cause = str(error).rstrip(".") or type(error).__name__
            raise InputError(f"{path} is damaged, or is not a lowdim model: {cause}.") from error


def write_model(model: Embedding | TableModel, file: Path) -> None:
    estimator = model.estimator if isinstance(model, TableModel) else model
    check_is_fitted(estimator)
    if estimator._points.is_remote:
        refuse_to_gather("Saving a fitted model")
    flat = Flattener()
    flat.value(model, "model")
    index = {"format": FORMAT, "version": VERSION, "lowdim": version("lowdim")}
    text = json.dumps({**index, "objects": flat.objects}, allow_nan=False)
    # A ZipInfo carries no time, so equal models give equal files.
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_INDEX), text, zipfile.ZIP_DEFLATED)
        for member, array in flat.arrays.items():
            is_large = array.nbytes > 1 << 30
            with archive.open(zipfile.ZipInfo(member), "w", force_zip64=is_large) as stream:
                np.lib.format.write_array(stream, array, allow_pickle=False)


def _read_model(stream: IO[bytes], name: str) -> Embedding | TableModel:
    with zipfile.ZipFile(stream) as archive:
        index = json.loads(archive.read(_INDEX))
        if index.get("format") != FORMAT:
            raise ValueError(f"its {_INDEX} is another program's")
        if index["version"] > VERSION:
            raise InputError(
                f"{name} has format {index['version']}, from lowdim {index['lowdim']}, and this "
                f"release reads formats up to {VERSION}. Upgrade lowdim to open it."
            )
        # Kernels trust their indices, and NumPy an array's header, so all is checked first.
        if member := archive.testzip():
            raise ValueError(f"{member} fails its checksum")

        def read(member: str) -> Array:
            with archive.open(member) as stored:
                array = np.lib.format.read_array(stored, allow_pickle=False)
            return array.astype(array.dtype.newbyteorder("="), copy=False)

        model = rebuilt(index["objects"], read)
    if not isinstance(model, Embedding | TableModel):
        raise ValueError("it holds no estimator")
    return model
