"""Columns on a map: arrows against vegan's envfit, and the choice of the top columns."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from matplotlib.figure import Figure
from matplotlib.text import Text
from sklearn.datasets import load_iris

from lowdim import InputError, plot
from lowdim.evaluation.explain.envfit import envfit
from lowdim.evaluation.explain.features import features_of
from lowdim.evaluation.explain.tables import as_table

IRIS = load_iris()
SEPALS = IRIS.data[:, :2]
PETALS = {
    "length": IRIS.data[:, 2],
    "width": IRIS.data[:, 3],
    "kind": IRIS.target_names[IRIS.target],
}
Y = np.random.default_rng(0).normal(size=(300, 2)) @ [[3, 1], [0, 1]] + 50
NOISE = np.random.default_rng(1).normal(size=(300, 4))


def fitted(Y, table):
    return {fit.name: fit for fit in envfit(Y, features_of(as_table(table))[0], 99)}


def titles(*arguments, count, **options):
    figure = Figure()
    axes = plot.top_columns(*arguments, axes=figure.subplots(1, count), **options)
    figure.draw_without_rendering()
    return [ax.get_title() for ax in axes]


def test_fits_equal_those_of_vegan():
    # vegan 2.7.5: envfit(iris[, 1:2], iris[, 3:5])
    length, width, kind = fitted(SEPALS, PETALS).values()
    np.testing.assert_allclose(length.direction, [0.79850184, -0.60199237], atol=1e-8)
    np.testing.assert_allclose(width.direction, [0.83389389, -0.55192479], atol=1e-8)
    np.testing.assert_allclose(kind.positions, [[5.006, 3.428], [5.936, 2.770], [6.588, 2.974]])
    r_squared = [fit.r_squared for fit in (length, width, kind)]
    np.testing.assert_allclose(r_squared, [0.86768601, 0.74292800, 0.57142682], atol=1e-8)


@pytest.mark.parametrize(("convert", "offset"), [(np.array, 1e9), (sp.csr_array, 0)])
def test_each_column_is_fitted_without_its_gaps(convert, offset):
    X, placed = (Y[:, [0, 1, 0]] - 50 + NOISE[:, :3]).clip(0) + offset, Y.copy()
    X[Y[:, 0] > 52, 0] = X[::3, 1] = placed[:10] = np.nan
    fits = fitted(placed, convert(X))
    for j, values in enumerate(X.T - offset):
        known = ~np.isnan(values + placed[:, 0])
        plane, residual = np.linalg.lstsq(np.c_[Y, np.ones(300)][known], values[known])[:2]
        fit = fits[f"column{j + 1}"]
        np.testing.assert_allclose(fit.direction, plane[:2] / np.hypot(*plane[:2]), atol=1e-6)
        assert fit.r_squared == pytest.approx(1 - residual[0] / known.sum() / values[known].var())


def test_arrows_are_as_long_as_their_correlations_and_labels_stay_apart():
    ax = plot.arrows(SEPALS, PETALS | {"twin": PETALS["length"]}, ax=Figure().subplots())
    shafts = [np.subtract(text.xy, text.xyann) for text in ax.texts if not text.get_text()]
    scales = np.hypot(*np.transpose(shafts)) / np.sqrt([0.86768601, 0.86768601, 0.742928])
    np.testing.assert_allclose(scales, scales[0])
    np.testing.assert_allclose(shafts[2] / np.hypot(*shafts[2]), [0.83389389, -0.55192479])
    labels = [text for text in ax.texts if text.get_text()]
    assert {"width (R² 0.74)", "kind = setosa"} < {label.get_text() for label in labels}
    ax.figure.draw_without_rendering()
    boxes = map(Text.get_window_extent, labels)
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))


def test_without_groups_the_columns_that_the_map_orders_come_first():
    table = {
        "noise": NOISE[:, 0],
        "few": np.where(np.arange(300) < 12, NOISE[:, 1], np.nan),
        "row_id": np.argsort(np.argsort(Y[:, 0])),
        "$wave^": np.cos(Y[:, 0] / 2),
        "side": np.where(Y[:, 1] + NOISE[:, 2] > 50, "up", "down"),
    }
    assert titles(Y, table, count=2) == ["$wave^", "side"]


def test_each_group_gets_its_top_trait_first():
    groups = np.digitize(np.arange(300), [200, 280])
    table = pd.DataFrame(NOISE[:, :3] + 9 * np.eye(3)[groups], columns=["a", "b", "c"])
    table = table.assign(x=Y[:, 0], a2=table["a"] + NOISE[:, 3] * 3)
    assert titles(Y, table, groups, count=4) == ["a", "b", "c", "a2"]


def test_every_kind_of_column_has_a_key_in_its_own_terms():
    table = {
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(Y[:, 0].round(), "D"),
        "rating": np.array(["poor", "fair", "good"])[np.digitize(Y[:, 0], [48, 52])],
        "income": np.r_[1e12, Y[1:, 1]],
    }
    axes = {ax.get_title(): ax for ax in plot.top_columns(Y, table, axes=Figure().subplots(3))}
    assert [t.get_text() for t in axes["rating"].get_legend().get_texts()] == [
        "poor",
        "fair",
        "good",
    ]
    first = axes["sold"].child_axes[0].get_yticklabels()[0].get_text()
    assert first == str(table["sold"].min().date())
    assert axes["income"].child_axes[0].get_ylim()[1] < 60


@pytest.mark.parametrize(
    ("draw", "points", "table", "message"),
    [
        (plot.arrows, Y[:, :1], NOISE, "at least 2 coordinates"),
        (plot.arrows, Y, np.ones((300, 2)), "each is constant"),
        (plot.top_columns, Y, np.ones((300, 2)), "No column of the table varies"),
        (plot.top_columns, Y[:9], NOISE, "9 rows, but there are 300"),
    ],
)
def test_bad_input_is_named(draw, points, table, message):
    with pytest.raises(InputError, match=message):
        draw(points, table)


def test_rows_without_a_position_choose_no_panel():
    is_out = np.arange(300) < 100
    table = {"gappy": np.where(is_out, np.nan, np.arange(300) % 7), "east": Y[:, 0]}
    labels = np.where(is_out, np.arange(300) % 2 * 3 - 1, Y[:, 0] > 50)  # group 2 is not drawn
    points = np.where(is_out[:, None], np.nan, Y)
    axes = plot.top_columns(points, table, labels, axes=Figure().subplots(1, 3))
    assert [ax.get_title() for ax in axes] == ["east", "gappy"]
