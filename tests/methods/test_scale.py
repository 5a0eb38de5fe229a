"""What only large data reach: wide indices, float32, mapped files and the memory limit."""

import subprocess
import sys
import tempfile
import tracemalloc

import numpy as np
import pytest
from common import B, S, U, r_squared
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist

import lowdim
from lowdim.core.validation import check_input
from lowdim.data.points import Points
from lowdim.layout.sell import SlicedELL
from lowdim.neighbors.ann.quantizer import CoarseQuantizer


@pytest.mark.parametrize("method", [lowdim.UMAP, lowdim.TSNE])
def test_the_indices_of_huge_graphs_give_the_same_map(monkeypatch, method):
    narrow = method().fit_transform(B)
    monkeypatch.setattr("lowdim.graph.edges.NARROW_EDGES", 0)
    assert_array_equal(method().fit_transform(B), narrow)


@pytest.mark.parametrize(("gap", "dtype"), [(0, np.float32), (1e9, np.float64)])
def test_large_data_are_held_in_float32_unless_it_would_blur_them(gap, dtype):
    X = np.random.default_rng(0).normal(size=(30_000, 80))
    X[:100] += gap
    assert Points.from_input(check_input(X), "euclidean", None).space.rows.dtype == dtype


def test_a_mapped_file_is_copied_once(tmp_path):
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(size=(40_000, 300)))
    data = check_input(np.load(tmp_path / "X.npy", mmap_mode="r"))
    Points.from_input(data, "cosine", None)  # compiles
    tracemalloc.start()
    Points.from_input(data, "cosine", None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * 4 * data.values.size


def test_grouped_centroids_find_nearly_all_the_nearest():
    centroids, rows = np.split(np.random.default_rng(0).normal(size=(3300, 6)), [3000])
    found = CoarseQuantizer.build(centroids).rank(rows, 4)
    assert (found == cdist(rows, centroids).argsort(axis=1)[:, :4]).mean() > 0.97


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
    assert "InputError: A map of 2,000,000 rows with 90 neighbours each needs about 3.7 GB" in error


@pytest.mark.parametrize("method", ["exact", "approximate"])
def test_an_index_without_its_own_copy_finds_the_same(monkeypatch, method):
    X, new = np.split(np.random.default_rng(0).normal(size=(6050, 12)), [6000])
    stored = lowdim.neighbor_graph(X, method=method)
    expected = stored.query(new)
    monkeypatch.setattr("lowdim.neighbors.ann.scan._MOST_STORED", 0)
    lean = lowdim.neighbor_graph(X, method=method)
    assert not lean._nearest.search.indexes.approximate.packed.codes.size
    assert_array_equal(lean.indices, stored.indices)
    assert_array_equal(lean.query(new), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="needs files with holes")
def test_kernels_reach_edges_past_32_bit_offsets(monkeypatch, tmp_path):
    """The same edges, behind 2³² others that are never read and so take no room."""

    def shifted(array):
        skipped = 2**32 // array[0].size
        with tempfile.TemporaryFile(dir=tmp_path) as file:
            whole = np.memmap(
                file, array.dtype, "w+", shape=(skipped + len(array), *array.shape[1:])
            )
        whole[skipped:] = array
        return np.asarray(whole)

    def far_links(graph):
        return graph.indptr.astype(np.int64) + 2**32, shifted(graph.indices)

    def far_rows(graph):
        return *far_links(graph), shifted(graph.data)

    def far_edges(*arguments, near=SlicedELL.from_csr):
        bounds, tails, weights = near(*arguments)
        return SlicedELL(bounds + 2**32 // tails.shape[1], shifted(tails), shifted(weights))

    models = lowdim.UMAP(n_epochs=5), lowdim.TSNE(max_iter=5)
    expected = [model.fit_transform(B) for model in models]
    monkeypatch.setattr("lowdim.graph.components.csr_pattern", far_links)
    monkeypatch.setattr("lowdim.graph.traversal.csr_pattern", far_links)
    monkeypatch.setattr("lowdim.graph.traversal.csr_graph", far_rows)
    monkeypatch.setattr(SlicedELL, "from_csr", far_edges)
    for model, Y in zip(models, expected, strict=True):
        assert_array_equal(model.fit_transform(B), Y)


def test_edges_that_scipy_cannot_number_are_refused_or_avoided(monkeypatch):
    monkeypatch.setattr("lowdim.neighbors.nearest.NARROW_EDGES", 100)
    monkeypatch.setattr("lowdim.layout.initialization.NARROW_EDGES", 100)
    with pytest.raises(lowdim.InputError, match="3,000 edges, and this method takes 100"):
        lowdim.Isomap().fit(B)
    monkeypatch.setattr("lowdim.layout.initialization.unfold", None)
    assert r_squared(lowdim.UMAP().fit_transform(S), U) > 0.8


def test_a_factor_that_cannot_fit_is_refused(monkeypatch):
    X = lowdim.datasets.swiss_roll(140_000)[0]
    monkeypatch.setattr("lowdim.runtime.memory.memory_left", lambda: 1e8)
    with pytest.raises(lowdim.InputError, match="the eigenvectors of 140,000 rows"):
        lowdim.LocallyLinearEmbedding().fit(X)
