"""A given weighted graph is laid out on the card too."""

import numpy as np
import pytest
from common import NEW, B, accuracy, y

import lowdim


@pytest.mark.parametrize(
    "model",
    [
        lowdim.UMAP(n_epochs=50),
        lowdim.TSNE(max_iter=150),
        lowdim.PaCMAP(mid_near_ratio=0, max_iter=100),
    ],
)
def test_a_graph_is_laid_out_on_the_card(model):
    W = lowdim.UMAP(n_epochs=0).fit(B).graph_.toarray()
    W[0], W[:, 0] = 0, 0
    Y = model.set_params(device="cuda").fit_transform(B, affinities=W)
    assert np.isfinite(Y).all()
    assert accuracy(Y, y, model.transform(NEW), y[:45]) > 0.9
