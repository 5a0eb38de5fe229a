"""Matrix Market files that are not what they claim, and folders that are not plain Parquet."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
import scipy.io
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from pyarrow import parquet

from lowdim import InputError
from lowdim.core.matrices import as_dense
from lowdim.io.options import ReadOptions
from lowdim.io.readers.opening import open_source

SPARSE = "%%MatrixMarket matrix coordinate real general\n% a comment, with a comma\n"
TRIANGLE = "%%MatrixMarket matrix array real symmetric\n"
ENTRIES = "\n1 1 1\n2 2 2\n"
BAD_FILES = [
    (SPARSE, "no size line"),
    (SPARSE + "3 3" + ENTRIES, "line 3"),
    (SPARSE + "-3 3 2" + ENTRIES, "size line"),
    (SPARSE + "0 3 2" + ENTRIES, "empty matrix"),
    (SPARSE + f"{10**30} 3 2" + ENTRIES, "size line"),
    (SPARSE + f"3 3 {10**11}" + ENTRIES, "100,000,000,000 entries"),
    (SPARSE + f"{10**14} 3 2" + ENTRIES, "GB of memory"),
    (SPARSE + f"3 {10**14} 2" + ENTRIES, "GB of memory"),
    (SPARSE + "3 3 1" + ENTRIES, "cannot be read"),
    (SPARSE + "3 3 5" + ENTRIES, "cannot be read"),
    (SPARSE + "1 1 2" + ENTRIES, "cannot be read"),
    (SPARSE + "3 3 1\n1 1 1\0\n", "zero byte"),
    (SPARSE + "3 3 1\n1 1 1,5\n", "comma"),
    (TRIANGLE + "2 3\n1\n2\n3\n", "symmetric"),
    (TRIANGLE + "3 3\n1\n2\n3\n", "3 entries, and its size line 6"),
    (TRIANGLE + "999999 999999\n1\n", "size line"),
]
PROGRAM = """
import gc, sys
from lowdim.cli import main
for name in sys.argv[1:]:
    try:
        main(["embed", name, "-o", "map.csv"])
    except SystemExit as stop:
        print(stop.code)
    gc.collect()
"""


def read(path):
    with open_source(str(path), ReadOptions()) as source:
        return as_dense(source.read(source.names, []).numbers)


def test_a_bad_matrix_market_file_ends_the_command_cleanly(tmp_path):
    names = [f"{number:02}.mtx" for number in range(len(BAD_FILES))]
    for name, (text, _) in zip(names, BAD_FILES, strict=True):
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-c", PROGRAM, *names]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=True)
    assert done.stdout.split() == ["1"] * len(names)
    for name, message, (_, cause) in zip(names, done.stderr.splitlines(), BAD_FILES, strict=True):
        assert name in message
        assert cause in message
    assert sorted(file.name for file in tmp_path.iterdir()) == names


@pytest.mark.parametrize("ending", [b"\n", b"", b" ", b"\r", b"\n\n"])
@pytest.mark.parametrize("store", [np.array, sp.coo_array])
@pytest.mark.parametrize(
    ("symmetry", "sign"), [("general", 0), ("symmetric", 1), ("skew-symmetric", -1)]
)
def test_a_sound_matrix_market_file_is_read(symmetry, sign, store, ending, tmp_path):
    matrix, file = np.random.default_rng(0).random((30, 30)), tmp_path / "matrix.mtx"
    matrix = matrix + sign * matrix.T
    scipy.io.mmwrite(file, store(matrix), symmetry=symmetry)
    file.write_bytes(file.read_bytes().rstrip() + ending)
    assert_array_equal(read(file), matrix)


def write_parts(folder):
    (folder / "data" / "year=2020").mkdir(parents=True)
    parquet.write_table(pa.table({"a": [1.5, 2.5]}), folder / "data" / "year=2020" / "0.parquet")


@pytest.mark.parametrize("given", ["lake", "lake/t", "lake/t/data", "lake/t/data/year=2020"])
@pytest.mark.parametrize(
    ("mark", "store"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_versions/1.manifest", "Lance"),
        ("zarr.json", "Zarr"),
        (".zgroup", "Zarr"),
        (".zarray", "Zarr"),
    ],
)
def test_a_store_is_refused_by_name(mark, store, given, tmp_path):
    write_parts(table := tmp_path / "lake" / "t")
    (table / mark).parent.mkdir(exist_ok=True)
    (table / mark).write_text("{}")
    with pytest.raises(InputError, match=f" is (part of )?an? {store} "):
        read(tmp_path / given)


def test_a_store_that_would_not_be_read_does_no_harm(tmp_path):
    write_parts(tmp_path)
    (tmp_path / ".trash" / "_delta_log").mkdir(parents=True)
    with open_source(str(tmp_path), ReadOptions()) as source:
        assert source.count() == 2
