"""SMILE's keys and the neighbour transformer. tests/clients has the real clients."""

import numpy as np
import pytest
from common import NEW, B, S, accuracy, recorded, y
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.cluster import DBSCAN
from sklearn.neighbors import KNeighborsClassifier, KNeighborsTransformer
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import lowdim

SMILE_DEFAULTS = {
    "isomap": "k=7 d=2 conformal=true",
    "lle": "k=7 d=2",
    "laplacian_eigenmap": "k=7 d=2 t=-1.0",
    "kpca": "d=2 threshold=0.0001",
    "t_sne": "d=2 perplexity=20.0 eta=200.0 early_exaggeration=12.0 iterations=1000 "
    "max_iterations_without_progress=50 tolerance=1e-07 momentum=0.5 final_momentum=0.8 "
    "momentum_switch=250 min_gain=0.01",
    "umap": "k=15 d=2 epochs=0 learning_rate=1.0 min_dist=0.1 spread=1.0 negative_samples=5 "
    "repulsion_strength=1.0 local_connectivity=1.0",
    "mds": "d=2 positive=false",
    "isotonic_mds": "d=2 tolerance=0.0001 iterations=200",
    "sammon": "d=2 step=0.2 step_tolerance=0.001 iterations=100 tolerance=0.0001",
}


def defaults(family):
    return dict(f"smile.{family}.{pair}".split("=") for pair in SMILE_DEFAULTS[family].split())


@pytest.mark.parametrize("family", SMILE_DEFAULTS)
def test_missing_keys_take_smiles_defaults(family):
    model = lowdim.from_properties({f"smile.{family}.d": 2, "smile.random_forest.trees": "9"})
    with recorded() as messages:
        assert lowdim.to_properties(model) == defaults(family)
    assert messages == []
    assert model.fit_transform(S[:60]).shape == (60, 2)


@pytest.mark.parametrize("family", SMILE_DEFAULTS)
@given(data=st.data())
def test_keys_make_the_round_trip(family, data):
    def drawn(key, text):
        if text in ("true", "false"):
            return data.draw(st.sampled_from(["true", "false"]))
        if text.isdigit():
            return str(data.draw(st.integers(1, 500)))
        low, high = (1, 50) if key.endswith(("spread", "exaggeration")) else (0.01, 1)
        return str(data.draw(st.floats(low, high)))

    keys = {key: drawn(key, text) for key, text in defaults(family).items()}
    assert lowdim.to_properties(lowdim.from_properties(keys)) == keys


def test_smiles_conventions_are_translated(tmp_path):
    def made(key, value):
        return lowdim.from_properties({f"smile.{key}": value})

    assert made("t_sne.iterations", "100").momentum_switch_iter == 99
    assert made("t_sne.eta", " 5E2 ").learning_rate == 500
    assert made("laplacian_eigenmap.t", "0").t is None
    assert made("umap.epochs", 0).n_epochs is None
    assert repr(made("mds.positive", "TRUE")) == "ClassicalMDS(additive_constant=True)"
    assert made("isotonic_mds.d", 3).metric_mds is False
    lowdim.save(made("sammon.step", "0.35").fit(S[:20]), tmp_path / "m")
    assert lowdim.to_properties(lowdim.load(tmp_path / "m"))["smile.sammon.step"] == "0.35"
    for key, value, cause in [
        ("umap.min_dst", 1, "Did you mean 'min_dist'"),
        ("lle.k", "7.5", "smile.lle.k must be a whole number"),
        ("isomap.conformal", "yes", "true or false"),
        ("tsne.d", 2, "smile.t_sne."),
    ]:
        with pytest.raises(lowdim.ParameterError, match=cause):
            made(key, value)


def test_what_the_keys_cannot_hold_is_named():
    with recorded() as messages:
        keys = lowdim.to_properties(lowdim.TSNE(metric="cosine"))
    assert "smile.t_sne.eta" not in keys
    assert keys["smile.t_sne.momentum_switch"] == "187"
    assert messages == ["SMILE's keys cannot hold this estimator's learning_rate, metric."]
    for model in lowdim.MDS(), lowdim.SPE(), DBSCAN():
        with pytest.raises(lowdim.ParameterError, match="no keys for"):
            lowdim.to_properties(model)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_the_transformer_gives_scikit_learns_graph(mode, metric):
    ours, theirs = (
        kind(n_neighbors=7, mode=mode, metric=metric)
        for kind in (lowdim.NeighborsTransformer, KNeighborsTransformer)
    )
    pairs = [(ours.fit_transform(B), theirs.fit_transform(B))]
    for found, expected in [*pairs, (ours.transform(NEW), theirs.transform(NEW))]:
        assert_array_equal(found.indptr, expected.indptr)
        assert_array_equal(found.indices, expected.indices)
        assert_allclose(found.data, expected.data, atol=1e-6)


def test_the_transformer_serves_pipelines():
    check_estimator(lowdim.NeighborsTransformer(n_neighbors=3), on_skip=None)
    steps = lowdim.NeighborsTransformer(), KNeighborsClassifier(metric="precomputed")
    expected = KNeighborsClassifier().fit(B, y).predict_proba(NEW)
    assert_array_equal(make_pipeline(*steps).fit(B, y).predict_proba(NEW), expected)
    steps = lowdim.NeighborsTransformer(), lowdim.UMAP(metric="precomputed")
    assert accuracy(make_pipeline(*steps).fit_transform(np.r_[B, B[:5]])[:300], y) > 0.9
