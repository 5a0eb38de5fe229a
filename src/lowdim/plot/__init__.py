"""Figures, drawn with Matplotlib."""

from lowdim.plot.scatter import scatter

__all__ = ["scatter"]
