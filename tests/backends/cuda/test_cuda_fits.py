"""Whole fits with device="cuda": their quality and shape, the promises, and saved models."""

import copy
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits

import lowdim
from benchmarks import shapes
from benchmarks.gpu import clusters
from benchmarks.scores import SLACK, score_maps, vote
from lowdim import TSNE, UMAP, PaCMAP
from lowdim.backends.cuda import ivf
from lowdim.backends.cuda.device import ON_HOST, Device
from lowdim.layout import loop

DIGITS, LABELS = load_digits(return_X_y=True)
FEW, NEW = DIGITS[:300], DIGITS[300:340]
both = pytest.mark.parametrize("method", [UMAP, TSNE, PaCMAP])


def brief(kind, steps=20, device="cuda", **options):
    return kind(**{"n_epochs" if kind is UMAP else "max_iter": steps}, device=device, **options)


@both
@pytest.mark.parametrize("n_components", [2, 3])
def test_quality_equals_the_cpus(method, n_components):
    X, labels = DIGITS[:1500], LABELS[:1500]
    models = [method(n_components=n_components, device=d).fit(X) for d in ("cuda", "cpu")]
    ours, theirs = score_maps(X, labels, [model.embedding_ for model in models])
    for name, slack in SLACK.items():  # on so few rows, the CPU's own seeds differ by about that
        assert ours[name] >= theirs[name] - 2 * slack, name
    votes = vote(models[0].embedding_, labels, models[0].transform(DIGITS[1500:]))
    assert np.mean(votes == LABELS[1500:]) > 0.9
    assert models[0].search_["device"] == "cuda"
    assert vars(models[0]).keys() == vars(models[1]).keys()


@both
def test_many_rows_repeat_and_equal_the_cpus_quality(method, is_real):
    if not is_real:
        pytest.skip("takes a card")
    X, labels = clusters(100_000, 50)
    maps = [method(device=device).fit_transform(X) for device in ("cuda", "cpu", "cuda")]
    assert_array_equal(maps[0], maps[2])
    ours, theirs = score_maps(X, labels, maps[:2])
    for name, slack in SLACK.items():
        assert ours[name] >= theirs[name] - 2 * slack, name


@both
@pytest.mark.parametrize(
    ("build", "most_tear", "least_fill"),
    [
        (shapes.tree, 0.06, 0),
        (shapes.atlas, 0.15, 0.03),
        (shapes.strays, 0, 0.05),
        (shapes.line, 0.02, 0),
    ],
)
def test_shape(method, build, most_tear, least_fill, is_real):
    tears = []
    for seed in range(5 if is_real else 1):
        X, continuous = build(seed)
        Y = method(device="cuda").fit_transform(X)
        assert shapes.fill(Y) >= least_fill
        tears.append(shapes.tear(Y[continuous]) if continuous else 0)
    # The limits are for a median, and single seeds reach a quarter more.
    assert np.median(tears) <= most_tear * (1 if is_real else 1.25)


@both
def test_many_components_are_drawn_apart(method):
    rng, labels = np.random.default_rng(0), np.repeat(np.arange(60), 20)
    X = 30 * rng.normal(size=(60, 10))[labels] + rng.normal(size=(1200, 10))
    model = method(device="cuda", **{"perplexity": 5} if method is TSNE else {}).fit(X)
    assert model.component_labels_.max() == 59
    nearest = KDTree(model.embedding_).query(model.embedding_, 6)[1]
    assert (labels[nearest] == labels[:, None]).mean() >= 0.95


@both
@pytest.mark.parametrize("metric", ["cosine", "jaccard"])
def test_a_row_that_shares_nothing_is_a_component(method, metric):
    X = np.zeros((63, 25))
    X[:60, :20] = np.random.default_rng(0).poisson(1, (60, 20))
    X[60, 20:22], X[61, 21:23], X[62, 23] = 1, 2, 3
    model = brief(method, metric=metric).fit(X)
    assert model.component_labels_.tolist() == [0] * 60 + [1, 1, 2]
    assert np.isfinite(np.r_[model.embedding_, model.transform(np.eye(25)[[24]])]).all()
    assert np.isfinite(brief(method, metric=metric).fit_transform(np.eye(5))).all()


VARIANTS = {
    "copies": (np.r_[FEW, FEW[:50]], {}),
    "two rows": (FEW[:2], {}),
    "one column": (np.arange(100.0)[:, None] ** 1.5, {}),
    "tiny units": (FEW * 1e-100, {}),
    "correlation": (FEW, {"metric": "correlation"}),
    "manhattan": (FEW, {"metric": "manhattan"}),
    "sparse": (sp.csr_array(FEW), {}),
    "precomputed": (cdist(FEW, FEW), {"metric": "precomputed"}),
    "spectral": (FEW, {"init": "spectral"}),
    "random": (FEW, {"init": "random"}),
    "given": (FEW, {"init": FEW[:, 20:22]}),
    "mutual edges": (FEW, {"set_op_mix_ratio": 0}),
    "all pairs": (FEW, {"method": "exact", "perplexity": [5, 20]}),
}


@pytest.mark.parametrize(
    ("method", "variant"),
    [
        (m, v)
        for m in (UMAP, TSNE)
        for v in VARIANTS
        if VARIANTS[v][1].keys() <= m().get_params().keys()
    ],
)
def test_a_fit_starts_as_on_the_cpu(method, variant):
    X, options = VARIANTS[variant]
    ours, theirs = (brief(method, 0, device, **options).fit(X) for device in ("cuda", "cpu"))
    assert ours.init_ == theirs.init_
    assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-2 * theirs.embedding_.std())
    if method is UMAP:
        assert abs(ours.graph_ - theirs.graph_).max() < 1e-3
    else:
        assert ours.kl_divergence_ == pytest.approx(theirs.kl_divergence_, rel=1e-3, abs=1e-4)
    model = brief(method, **options).fit(X)
    assert np.isfinite(np.r_[model.embedding_, model.transform(X[:2] * 1.01)]).all()


def test_labels_weigh_as_on_the_cpu():
    y = np.where(np.arange(300) % 4, LABELS[:300], -1)
    ours, theirs = (brief(UMAP, device=device).fit(FEW, y) for device in ("cuda", "cpu"))
    assert (
        abs(ours.graph_ - theirs.graph_).max()
        < 1e-3
        < abs(ours.graph_ - brief(UMAP).fit(FEW).graph_).max()
    )


@both
def test_the_same_bits_from_any_thread(method):
    def fit(n_jobs):
        return brief(method, 60, n_jobs=n_jobs).fit_transform(DIGITS[:600])

    with ThreadPoolExecutor(2) as pool:
        for Y in pool.map(fit, [2, 3]):
            assert_array_equal(Y, fit(1))


@both
def test_transform_treats_each_row_alone(method):
    model = brief(method, 100).fit(FEW)
    before, together = pickle.dumps(model), model.transform(np.r_[NEW, FEW[:5]])
    assert_array_equal(together[-5:], model.embedding_[:5])
    assert_array_equal(model.transform(NEW[::-3]), together[:40][::-3])
    assert_array_equal(model.transform(NEW[[7]]), together[[7]])
    assert pickle.dumps(model) == before


@both
def test_a_model_needs_no_card(method, tmp_path, monkeypatch):
    # A clone that is not installed has no version to write.
    monkeypatch.setattr("lowdim.persistence.archive.version", lambda name: "0")
    model = brief(method, 100).fit(FEW)
    on_card, pickled = model.transform(NEW), pickle.dumps(model)
    lowdim.save(model, tmp_path / "model")
    assert_array_equal(
        lowdim.load(tmp_path / "model").set_params(device="cuda").transform(NEW), on_card
    )

    monkeypatch.delenv(ON_HOST)
    monkeypatch.setitem(sys.modules, "cupy", None)
    loaded, unpickled = lowdim.load(tmp_path / "model"), pickle.loads(pickled)
    assert_array_equal(loaded.embedding_, model.embedding_)
    assert np.median(np.abs(loaded.transform(NEW) - on_card)) < 0.01
    assert_array_equal(loaded.novelty(NEW), unpickled.novelty(NEW))
    with pytest.raises(ValueError, match="device='cpu'"):
        unpickled.transform(NEW)
    assert_array_equal(unpickled.set_params(device="cpu").transform(NEW), loaded.transform(NEW))


@pytest.mark.parametrize(
    "method", [lowdim.Isomap, lowdim.LaplacianEigenmap, lambda: UMAP(n_epochs=0)]
)
def test_a_method_on_the_cpu_takes_the_cards_graph(method, monkeypatch):
    X = np.random.default_rng(0).normal(size=(220, 4))
    graphs = [lowdim.neighbor_graph(X[:200], 30, device=device) for device in ("cuda", "cpu")]
    monkeypatch.setattr(Device, "empty", None)  # from here on, nothing may use the card
    ours, theirs = (method().fit(X[:200], neighbors=graph) for graph in graphs)
    assert ours.search_["device"] == "cuda"
    assert_allclose(ours.transform(X[200:]), theirs.transform(X[200:]), atol=1e-3)


@both
def test_a_fit_on_the_card_takes_any_graph(method):
    found = lowdim.neighbor_graph(FEW, 90, device="cuda")
    expected = brief(method, 0).fit_transform(FEW)
    for graph in found, lowdim.NeighborGraph(found.indices, found.distances):
        Y = brief(method, 0).fit_transform(FEW, neighbors=graph)
        assert_allclose(Y, expected, atol=1e-3 * expected.std())


class Tensor:
    """Another library's array on the card, which offers nothing but DLPack."""

    def __init__(self, array, refusal=None):
        self.array, self.refusal = array, refusal

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, **options):
        if self.refusal:
            raise BufferError(self.refusal)
        return self.array.__dlpack__(**options)


@pytest.mark.parametrize("form", [lambda array: array, Tensor])
@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_arrays_on_the_card_are_taken(card, form, device):
    X, y, new = (form(card.device.upload(a, np.float32)) for a in (FEW, LABELS[:300], NEW))
    ours, theirs = (
        brief(UMAP, device=device).fit(X, y),
        brief(UMAP, device=device).fit(FEW, LABELS[:300]),
    )
    assert_array_equal(ours.transform(new), theirs.transform(NEW))
    assert_array_equal(ours.novelty(new), theirs.novelty(NEW))
    start = form(card.device.upload(theirs.embedding_))
    assert_array_equal(ours.inverse_transform(start), theirs.inverse_transform(theirs.embedding_))
    assert_allclose(brief(UMAP, 0, device, init=start).fit_transform(X), theirs.embedding_)
    graph = lowdim.neighbor_graph(X, device=device)
    assert_array_equal(graph.query(new).indices, graph.query(NEW).indices)


def test_bad_arrays_on_the_card_are_named(card):
    with pytest.raises(lowdim.InputError, match="DLPack: use detach"):
        brief(UMAP).fit(Tensor(card.device.upload(FEW), "use detach"))
    with pytest.raises(lowdim.InputError, match="row 1, column 0"):
        brief(UMAP).fit(card.device.upload(np.array([[0], [np.nan]])))


@both
def test_a_callback_sees_each_step_and_changes_nothing(method):
    steps = []
    watched = brief(method, callback=steps.append).fit(FEW)
    assert [step.iteration for step in steps] == list(range(1, 21))
    assert steps[-1].cost < steps[0].cost
    assert_array_equal(steps[-1].coordinates, watched.embedding_)
    assert_array_equal(watched.embedding_, brief(method).fit_transform(FEW))
    assert brief(method, callback=lambda step: step.iteration == 3).fit(FEW).n_iter_ == 3


@both
@pytest.mark.parametrize("stage", [ivf, loop])
def test_progress_is_reported_and_an_interrupt_changes_nothing(method, stage, monkeypatch):
    shares, limit = [], np.inf

    @contextmanager
    def progress(label, total):
        def report(done):
            shares.append(done / total)
            if label and done > limit:
                raise KeyboardInterrupt

        yield report

    monkeypatch.setattr(stage, "progress", progress)
    model = brief(method).fit(FEW)
    assert shares[0] < shares[-1] == 1
    limit, before = 0, copy.deepcopy(model)
    with pytest.raises(KeyboardInterrupt):
        model.fit(DIGITS[:400])
    assert_array_equal(model.transform(NEW), before.transform(NEW))


@both
def test_a_layout_copies_next_to_nothing_to_the_host(method, monkeypatch):
    download, copied = Device.download, {}
    for steps in 20, 40:
        sizes = copied[steps] = []
        monkeypatch.setattr(
            Device,
            "download",
            lambda self, a, sizes=sizes: sizes.append(a.nbytes) or download(self, a),
        )
        brief(method, steps).fit(FEW)
    assert sum(copied[40]) - sum(copied[20]) <= (0 if method is UMAP else 20 * 48)


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (UMAP, {}),
        (UMAP, {"set_op_mix_ratio": 0.5, "n_components": 7}),
        (TSNE, {}),
        (TSNE, {"n_components": 3}),
    ],
)
def test_a_fit_that_is_not_refused_has_the_memory_it_needs(method, options, memory, monkeypatch):
    X, new = np.split(np.random.default_rng(0).normal(size=(1540, 400)), [1500])
    model = brief(method, 10, **options)
    expected, n_bytes, refusals = model.fit_transform(X), 3e5, 0
    while True:
        try:
            with memory(n_bytes):
                assert_array_equal(model.fit_transform(X), expected)
                assert np.isfinite(model.transform(new)).all()
            break
        except lowdim.InputError as error:
            refusals += "MB on the card" in str(error)
            n_bytes *= 1.2
    assert refusals


def test_all_pairs_of_too_many_rows_are_refused():
    with pytest.raises(lowdim.InputError, match=r"MB on the card.*method='auto'"):
        TSNE(method="exact", device="cuda").fit(np.arange(200_000.0)[:, None])


@pytest.mark.parametrize("method", [UMAP, TSNE, PaCMAP, lowdim.FaithfulMap])
def test_a_map_grows_on_the_card_as_well_as_on_the_cpu(method):
    X = DIGITS[:330][np.argsort(LABELS[:330] == 4, kind="stable")]
    models = [method().fit(X[:280]).set_params(device=device) for device in ("cuda", "cpu")]
    ours, theirs = score_maps(X, None, [m.partial_fit(X[280:]).embedding_ for m in models])
    assert ours["recall"] > theirs["recall"] - 0.02
