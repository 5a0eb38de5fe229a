"""Each verdict, on maps whose truth is known: it is right for at least 19 seeds of 20."""

import json

import numpy as np
import pytest
from scipy.stats import norm

import lowdim

N = 160
CORNERS = np.array([[0, 0], [12, 0], [40, 30], [0, 70]])


def groups(rng, spreads=(0.3, 2, 0.8, 1), centers=CORNERS):
    """Four groups in a plane, with faint noise in further columns."""
    label = rng.permutation(N) % 4
    Y = centers[label] + np.array(spreads)[label, None] * rng.normal(size=(N, 2))
    return np.c_[Y, 0.02 * rng.normal(size=(N, 3))], Y, label


# Each case gives data, a map, labels, and the verdicts that are right.


def faithful(rng):
    X, Y, label = groups(rng)
    topics = "neighbourhoods", "connections", "distances", "densities", "classes", "group sizes"
    Y = 7 * Y[:, ::-1] + 0.1 * rng.normal(size=Y.shape)
    return X, Y, label, dict.fromkeys([*topics, "gaps between groups"], "kept")


def shuffled(rng):
    X, Y, label = groups(rng)
    topics = "neighbourhoods", "distances", "densities", "classes"
    return X, rng.permutation(Y), label, dict.fromkeys(topics, "not kept")


def evened_sizes(rng):
    X, Y, label = groups(rng)
    offsets = (Y - CORNERS[label]) / np.array([0.3, 2, 0.8, 1])[label, None]
    right = {"group sizes": "not kept", "gaps between groups": "kept", "classes": "kept"}
    return X, CORNERS[label] + offsets, label, right | {"densities": ("not kept", "partly kept")}


def evened_gaps(rng):
    X, Y, label = groups(rng)
    Y = Y - CORNERS[label] + 30 * np.array([[0, 0], [1, 1], [0, 1], [1, 0]])[label]
    right = {"group sizes": "kept", "gaps between groups": "not kept", "densities": "kept"}
    return X, Y, label, right | {"distances": ("not kept", "partly kept")}


def equal_groups(rng):
    label = np.arange(2 * N) % 3
    X = np.array([[0, 0], [20, 0], [10, 17.3]])[label] + rng.normal(size=(2 * N, 2))
    return X, X, label, dict.fromkeys(["group sizes", "gaps between groups"], "not judged")


def random_labels(rng):
    X = rng.normal(size=(2 * N, rng.choice([2, 20])))
    shares = rng.dirichlet(np.ones(rng.choice([3, 20])))
    label = rng.choice(len(shares), 2 * N, p=shares)
    return X, X[:, :2], label, dict.fromkeys(["classes", "group sizes"], "not judged")


def invented_classes(rng):
    label = rng.integers(3, size=N)
    Y = rng.normal(size=(N, 2)) + 5 * label[:, None]
    return rng.normal(size=(N, 10)), Y, label, {"classes": "not kept"}


def rare_class_hidden(rng):
    X, label = rng.normal(size=(2 * N, 3)), np.arange(2 * N) < 14
    X[label, 2] += 10
    return X, X[:, :2], label, {"classes": "partly kept"}


def nested_rings(rng):
    label, angle = np.arange(N) % 3, rng.uniform(0, 2 * np.pi, N)
    X = 3.0 ** label[:, None] * np.c_[np.cos(angle), np.sin(angle)]
    return X, X, label, {"group sizes": "kept", "gaps between groups": "not judged"}


def uniform(rng):
    X = rng.random((2 * N, rng.choice([1, 2, 3, 10])))
    return X, norm.ppf(X[:, :2]), None, {"densities": "not judged"}


def strays(rng, in_data, in_map):
    X, count = rng.normal(size=(N, rng.choice([2, 10, 30]))), rng.integers(1, 11)
    Y = X[:, :2].copy()
    X[:count, 0] += in_data
    Y[:count, 0] += in_map
    return X, Y, None


def strays_flung_out(rng):
    return *strays(rng, 10, 100), {"proportions": "not kept"}


def strays_truly_far(rng):
    return *strays(rng, 100, 100), {"proportions": "kept"}


def strays_nearby(rng):
    return *strays(rng, 8, 8), {"proportions": None}


def shrunk_to_dots(rng):
    X, Y, label = groups(rng)
    return X, CORNERS[label] + (Y - CORNERS[label]) / 20, None, {"proportions": "not kept"}


def truly_dots(rng):
    return *groups(rng, centers=100 * CORNERS), {"proportions": "kept"}


CASES = [
    *(faithful, shuffled, evened_sizes, evened_gaps, equal_groups, nested_rings, uniform),
    *(random_labels, invented_classes, rare_class_hidden),
    *(strays_flung_out, strays_truly_far, strays_nearby, shrunk_to_dots, truly_dots),
]


def mistakes(case, seeds):
    """For each topic, the verdicts that were wrong."""
    wrong = {}
    for seed in seeds:
        X, Y, labels, right = case(np.random.default_rng(seed))
        verdicts = lowdim.evaluate(X, Y, labels, n_jobs=1).verdicts
        for topic, expected in right.items():
            if verdicts.get(topic) not in (expected if isinstance(expected, tuple) else [expected]):
                wrong.setdefault(topic, []).append(verdicts.get(topic))
    return wrong


@pytest.mark.parametrize("case", CASES)
def test_the_verdicts_are_right(case):
    assert {topic: v for topic, v in mistakes(case, range(20)).items() if len(v) > 1} == {}


def test_labels_at_chance_are_called_so():
    result = lowdim.evaluate(*random_labels(np.random.default_rng(0))[:3])
    assert "not separated in the data either" in " ".join(str(result).split())


def test_equal_distances_and_few_rows_are_not_judged():
    verdicts = lowdim.evaluate(np.eye(20), np.random.default_rng(0).random((20, 2))).verdicts
    assert [verdicts[t] for t in ("distances", "connections", "densities")] == ["not judged"] * 3


def test_a_false_gap_and_a_stray_group_are_named_in_every_form():
    X = np.random.default_rng(0).random((305, 2))
    X[300:] += 3
    right, labels = X[:, 0] > 0.6, np.where(X[:, 0] > 0.6, "late", "early")
    labels[300:] = "rare"
    Y = X + np.outer(right, [0.5, 0])
    Y[300:] += 90
    result = lowdim.evaluate(X, Y, labels)
    assert result.summary.startswith(
        "The map has 1 false gap. The map is mostly empty, because of 5 stray rows. "
    )
    comparison = lowdim.compare(X, {"true": X, "torn": Y}, labels)
    for text in str(result), result.to_html(), str(comparison), comparison.to_html():
        text = " ".join(text.split())
        assert f"runs on from {(~right).sum()} rows (“early”)" in text
        assert "5 rows (“rare”)" in text
    plain = json.loads(json.dumps(result.to_dict()))
    assert plain["strays"] == list(range(300, 305))
    assert plain["tears"][0]["first"] == np.flatnonzero(~right).tolist()
    assert result["density_correlation"] == lowdim.quality.density_correlation(X, Y)
    assert comparison["true"].tears == []
