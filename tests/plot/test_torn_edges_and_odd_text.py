"""Torn edges in figures, and text that a file cannot hold."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import lowdim
from lowdim import plot

X = np.random.default_rng(0).random((300, 2))
TORN = X + [1, 0] * (X > 0.5)
ODD = "a\x00\x01\x0b\x1b\ufffe\ud800b"


def test_each_drawn_edge_crosses_the_gap_and_both_legends_show():
    side = np.where(X[:, 0] > 0.5, "right", "left")
    comparison = lowdim.compare(X, {"whole": X, "torn": TORN}, side)
    whole, torn = plot.grid(comparison, axes=Figure().subplots(1, 2))
    for ax in plot.tears(X, TORN, side, ax=Figure().subplots()), torn:
        ends = ax.lines[0].get_xdata().reshape(-1, 3)
        assert len(ends) > 50
        assert (abs(ends[:, 0] - ends[:, 1]) > 0.95).all()
        legends = [ax.get_legend(), *ax.artists]
        texts = {text.get_text() for legend in legends for text in legend.get_texts()}
        assert texts == {"1 false gap", "left", "right"}
    assert not whole.lines
    assert not len(plot.tears(X, X, ax=Figure().subplots()).lines[0].get_xdata())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", ["svg", "png", "pdf", "eps"])
def test_control_characters_are_drawn_as_escapes(form):
    figure, file = Figure(dpi=20), io.BytesIO()
    axes, name = figure.subplots(1, 3), ODD[:-2]
    labels = pd.Series([f"{name}{i % 13}" for i in range(300)], name=ODD, dtype=object)
    plot.scatter(X, labels, title=ODD, ax=axes[0])
    plot.scatter(X, pd.Series(X[:, 0], name=ODD), ax=axes[1])
    plot.residual_variance([1, 0], title=ODD, ax=axes[2])
    figure.savefig(file, format=form)
    assert axes[0].get_title() == r"a\x00\x01\x0b\x1b\ufffe\ud800b"
    if form == "svg":
        ElementTree.fromstring(file.getvalue())
