"""The part of pynndescent 0.8 with which scanpy searches, over lowdim's search."""

from lowdim.compat.pynndescent import distances, rp_trees
from lowdim.compat.pynndescent.index import NNDescent
from lowdim.compat.pynndescent.transformer import PyNNDescentTransformer

__all__ = ["NNDescent", "PyNNDescentTransformer", "distances", "rp_trees"]
__version__ = "0.8.2+lowdim"
