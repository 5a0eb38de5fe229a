"""What only large data reach: wide indices, float32, mapped files and the memory limit."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from common import B
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import lowdim
from lowdim.core.inputs import check_input
from lowdim.neighbors.centres import Centres
from lowdim.neighbors.points import Points


@pytest.mark.parametrize(
    "method", [lowdim.UMAP, lowdim.TSNE, lowdim.Isomap, lowdim.LaplacianEigenmap]
)
def test_the_indices_of_huge_graphs_give_the_same_map(monkeypatch, method):
    narrow = method().fit_transform(B)
    monkeypatch.setattr("lowdim.graph.edges._NARROW_EDGES", 0)
    assert_array_equal(method().fit_transform(B), narrow)


@pytest.mark.parametrize(("gap", "dtype"), [(0, np.float32), (1e9, np.float64)])
def test_large_data_are_held_in_float32_unless_it_would_blur_them(gap, dtype):
    X = np.random.default_rng(0).normal(size=(30_000, 80))
    X[:100] += gap
    assert Points.of(check_input(X), "euclidean", None).space.rows.dtype == dtype


def test_a_mapped_file_is_copied_once(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(40_000, 300)))
    data = check_input(np.load(tmp_path / "X.npy", mmap_mode="r"))
    Points.of(data, "cosine", None)  # compiles
    tracemalloc.start()
    Points.of(data, "cosine", None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * 4 * data.values.size


def test_grouped_centres_find_nearly_all_the_nearest():
    origins, rows = np.split(np.random.default_rng(0).normal(size=(3300, 6)), [3000])
    found = Centres.of(origins).rank(rows, 4)
    assert (found == cdist(rows, origins).argsort(axis=1)[:, :4]).mean() > 0.97


def test_too_many_rows_are_refused_before_any_is_read():
    with pytest.raises(lowdim.InputError, match="one fit takes 2,147,483,647"):
        lowdim.UMAP().fit(np.broadcast_to(np.nan, (2**31, 3)))
    with pytest.raises(lowdim.InputError, match=r"needs about 4,0.* GB"):
        lowdim.UMAP().fit(np.broadcast_to(np.nan, (10**8, 10**4)))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces this limit")
def test_a_memory_cap_is_respected():
    program = """
import resource, numpy, lowdim
model, X = lowdim.TSNE(n_jobs=2), numpy.random.default_rng(0).random((2_000_000, 3))
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 2 * 10**9,) * 2)
model.fit(X)
"""
    error = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "InputError: A map of 2,000,000 rows with 90 neighbours each needs about 5.3 GB" in error
