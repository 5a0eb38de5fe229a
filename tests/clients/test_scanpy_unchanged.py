"""One program for scanpy, on umap-learn and after `lowdim.compat.install()`."""

import pytest
from numpy.testing import assert_allclose


@pytest.fixture(scope="module")
def theirs(program, tmp_path_factory):
    return program("cells.py", "tutorials", tmp_path_factory.mktemp("theirs"), on_lowdim=False)


@pytest.fixture(scope="module")
def ours(program, tmp_path_factory):
    return program("cells.py", "tutorials", tmp_path_factory.mktemp("ours"))


def test_nothing_of_the_peers_is_loaded(ours, theirs):
    loaded = {own for name, own in ours["modules"].items() if name.split(".")[0] == "umap"}
    assert loaded == {f"lowdim.compat.umap{name}" for name in ("", ".umap_", ".utils")}
    assert ours["modules"]["pynndescent"] == "lowdim.compat.pynndescent"
    assert theirs["modules"]["umap.layouts"] == "umap.layouts"


def test_the_graph_is_the_same(ours, theirs):
    assert_allclose(*(run["clustering"]["edge weights"] for run in (ours, theirs)), rtol=1e-3)
    assert_allclose(*(run["large"]["edge weights"] for run in (ours, theirs)), rtol=0.01)


@pytest.mark.parametrize(
    ("tutorial", "score", "slack"),
    [
        ("clustering", "clusters", 0.03),
        ("clustering", "purity", 0.015),
        ("clustering", "trust", 0.002),
        ("trajectory", "time", 0.01),
        ("trajectory", "trust", 0.002),
        ("large", "clusters", 0.03),
        ("large", "purity", 0.015),
    ],
)
def test_results_are_as_good(ours, theirs, tutorial, score, slack):
    print(f"lowdim {ours[tutorial][score]:.3f}, umap-learn {theirs[tutorial][score]:.3f}")
    assert ours[tutorial][score] > theirs[tutorial][score] - slack


def test_umap_learn_need_not_be_installed(ours, program, tmp_path):
    with pytest.raises(AssertionError, match="No module named 'umap'"):
        program("cells.py", "tutorials", tmp_path, on_lowdim=False, has_umap_learn=False)
    without = program("cells.py", "tutorials", tmp_path, has_umap_learn=False)
    for tutorial in "clustering", "trajectory", "large":
        assert without[tutorial] == ours[tutorial]


@pytest.mark.parametrize("has_umap_learn", [True, False])
def test_ingest_places_and_labels_new_cells(program, tmp_path, has_umap_learn):
    """scanpy 1.11's own fails with pynndescent 0.8, so the truth is a vote by brute force."""
    results = program("cells.py", "ingest", tmp_path, has_umap_learn=has_umap_learn)
    for key in "bulk_labels", "kind":
        print(results[key])
        assert results[key]["labels"] > 0.97
        assert results[key]["placed"] > results[key]["fitted"] - 0.05
