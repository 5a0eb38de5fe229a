"""Scores for any map of any data. They hold no n × n array, and sample when there are many rows."""

from lowdim.quality.alignment import Alignment, procrustes
from lowdim.quality.density import density_correlation
from lowdim.quality.distances import distance_correlation, residual_variance, stress
from lowdim.quality.false_gaps import Tear, tears
from lowdim.quality.neighborhoods import (
    continuity,
    label_accuracy,
    neighbor_recall,
    reliability,
    trustworthiness,
)
from lowdim.quality.score import Score
from lowdim.quality.stability import stability

__all__ = [
    "Alignment",
    "Score",
    "Tear",
    "continuity",
    "density_correlation",
    "distance_correlation",
    "label_accuracy",
    "neighbor_recall",
    "procrustes",
    "reliability",
    "residual_variance",
    "stability",
    "stress",
    "tears",
    "trustworthiness",
]
