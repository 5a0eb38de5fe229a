"""t-SNE's forces: the gradient of KL(P ‖ Q), and how its repulsion is approximated."""

from dataclasses import dataclass

REPULSIONS = ("auto", "exact", "barnes_hut", "fft")


@dataclass(frozen=True)
class TSNEForces:
    """A pull along each edge, and a push from all points under a Student-t similarity."""

    repulsion: str = "auto"  # one of REPULSIONS
