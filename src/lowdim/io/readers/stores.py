"""Folders that are not plain sets of Parquet files, and are refused by name."""

from pathlib import Path

from lowdim.core.errors import InputError

_EXPORT = "Export its current rows to Parquet, and embed those."
_OLD_ROWS = f"whose files also hold deleted and outdated rows. {_EXPORT}"
# What a folder is, by the patterns of the entries that mark it
_STORES = {
    f"a Delta Lake table, {_OLD_ROWS}": ("_delta_log",),
    f"an Iceberg table, {_OLD_ROWS}": ("metadata/*.metadata.json*",),
    f"a Hudi table, {_OLD_ROWS}": (".hoodie",),
    f"a Paimon table, {_OLD_ROWS}": ("snapshot/snapshot-*",),
    f"a Lance data set, which lowdim does not read. {_EXPORT}": ("_versions/*.manifest",),
    "a Zarr store, which lowdim does not read. Save it as .h5ad or .npy, and embed that.": (
        "zarr.json",
        ".zgroup",
        ".zarray",
    ),
}


def refuse_stores(folder: Path, files: list[Path], name: str) -> None:
    """Refuse a folder that is such a store or a part of one, or has one above any of its files."""
    _refuse(folder, f"{name} is")
    root = folder.resolve()
    while "=" in root.name or root.name == "data":  # a partition, or Iceberg's folder of them
        root = root.parent
        _refuse(root, f"{name} is part of")
    for inner in sorted({parent for file in files for parent in file.parents[:-1]}):
        _refuse(folder / inner, f"{Path(name, inner)} is")


def _refuse(folder: Path, subject: str) -> None:
    for store, marks in _STORES.items():
        if any(any(folder.glob(mark)) for mark in marks):
            raise InputError(f"{subject} {store}")
