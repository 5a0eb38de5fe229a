"""BERTopic itself, on the docstrings of eight of SciPy's subpackages, which name the topics."""

import importlib
import inspect
import json

import numpy as np
import pytest
import umap
from bertopic import BERTopic
from sentence_transformers import SentenceTransformer
from sklearn.metrics import adjusted_mutual_info_score

import lowdim

SUBPACKAGES = "integrate interpolate linalg ndimage optimize signal special stats".split()  # noqa: SIM905
SETTINGS = {"n_components": 5, "min_dist": 0, "metric": "cosine"}


@pytest.fixture(scope="module")
def corpus():
    topic_of = {}
    for topic, name in enumerate(SUBPACKAGES):
        module = importlib.import_module(f"scipy.{name}")
        texts = [inspect.getdoc(getattr(module, member)) or "" for member in sorted(module.__all__)]
        texts = [" ".join(text.split()[:40]) for text in texts if len(text) > 200]
        topic_of |= dict.fromkeys(texts[:: len(texts) // 150 + 1], topic)
    texts = list(topic_of)
    vectors = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2").encode(texts)
    return texts, vectors, np.array(list(topic_of.values()))


def agreement(reducer, corpus, labels=None):
    texts, vectors, truth = corpus
    topics, _ = BERTopic(umap_model=reducer).fit_transform(texts, vectors, y=labels)
    return adjusted_mutual_info_score(truth, topics)


def test_topics_are_as_good_as_with_umap_learn(corpus):
    ours, theirs = (
        [agreement(kind(**SETTINGS, random_state=seed), corpus) for seed in range(5)]
        for kind in (lowdim.UMAP, umap.UMAP)
    )
    print(f"{len(corpus[0])} texts: lowdim {np.round(ours, 3)}, umap-learn {np.round(theirs, 3)}")
    assert np.mean(ours) > np.mean(theirs) - 0.02


def test_some_labels_improve_the_topics(corpus):
    labels = np.where(np.arange(len(corpus[2])) % 2, corpus[2], -1).tolist()
    reducer = lowdim.UMAP(**SETTINGS)
    assert agreement(reducer, corpus, labels) > agreement(reducer, corpus)


def test_a_stored_topic_model_places_new_texts(corpus, tmp_path):
    texts, vectors, truth = corpus
    is_new = np.arange(len(texts)) % 5 == 0
    old, new = (np.array(texts)[chosen].tolist() for chosen in (~is_new, is_new))
    model = BERTopic(umap_model=lowdim.UMAP(**SETTINGS)).fit(old, vectors[~is_new])
    model.save(str(tmp_path / "topics"), serialization="pickle")
    topics = np.array(BERTopic.load(str(tmp_path / "topics")).transform(new, vectors[is_new])[0])
    assert topics.tolist() == list(model.transform(new, vectors[is_new])[0])
    assigned = topics >= 0
    usual = [np.bincount(truth[~is_new][np.equal(model.topics_, t)]).argmax() for t in topics]
    assert assigned.mean() > 0.6
    assert np.mean((usual == truth[is_new])[assigned]) > 0.75


def test_unchanged_bertopic_runs_on_lowdim_with_or_without_umap_learn(corpus, program, tmp_path):
    texts, vectors, truth = corpus
    (tmp_path / "texts.json").write_text(json.dumps(texts))
    np.save(tmp_path / "vectors.npy", vectors)
    ours, without = (
        program("topics.py", "main", tmp_path, has_umap_learn=has) for has in (True, False)
    )
    assert ours["reducer"].startswith("lowdim.compat.")
    assert "umap.layouts" not in ours.pop("modules") | without.pop("modules")
    assert ours == without
    assert min(ours["figures"]) > 0

    is_new = np.arange(len(texts)) % 5 == 0
    peer = umap.UMAP(**SETTINGS, random_state=0)
    expected = agreement(
        peer, (np.array(texts)[~is_new].tolist(), vectors[~is_new], truth[~is_new])
    )
    assert adjusted_mutual_info_score(truth[~is_new], ours["topics"]) > expected - 0.04
    assert ours["pickle"] == ours["new"]
    # These two formats leave the reducer out, and go by the topics' own vectors.
    assigned = np.array(ours["new"]) >= 0
    assert ours["safetensors"] == ours["pytorch"]
    assert np.equal(ours["safetensors"], ours["new"])[assigned].mean() > 0.8
