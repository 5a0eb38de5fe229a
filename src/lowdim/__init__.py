"""Fast, repeatable manifold learning behind one scikit-learn API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lowdim.backends import register_backends
from lowdim.methods.registry import METHODS

if TYPE_CHECKING:  # for editors and type checkers alone
    from lowdim import compat as compat
    from lowdim import datasets as datasets
    from lowdim import plot as plot
    from lowdim import quality as quality
    from lowdim.core.errors import InputError as InputError
    from lowdim.core.errors import LowdimWarning as LowdimWarning
    from lowdim.core.errors import ParameterError as ParameterError
    from lowdim.evaluation.clusters.finder import find_clusters as find_clusters
    from lowdim.evaluation.clusters.result import Clusters as Clusters
    from lowdim.evaluation.compare import compare as compare
    from lowdim.evaluation.compare import sweep as sweep
    from lowdim.evaluation.comparison import Comparison as Comparison
    from lowdim.evaluation.evaluate import evaluate as evaluate
    from lowdim.evaluation.explain.explain import explain as explain
    from lowdim.evaluation.explain.explanation import Explanation as Explanation
    from lowdim.evaluation.result import Evaluation as Evaluation
    from lowdim.integrations.anndata import embed_anndata as embed_anndata
    from lowdim.integrations.scanpy.query import place_anndata as place_anndata
    from lowdim.integrations.sklearn import NeighborsTransformer as NeighborsTransformer
    from lowdim.integrations.smile import from_properties as from_properties
    from lowdim.integrations.smile import to_properties as to_properties
    from lowdim.layout.loop import Step as Step
    from lowdim.methods.classical_mds import ClassicalMDS as ClassicalMDS
    from lowdim.methods.diffusion import DiffusionMap as DiffusionMap
    from lowdim.methods.faithful import FaithfulMap as FaithfulMap
    from lowdim.methods.isomap import Isomap as Isomap
    from lowdim.methods.kernel_pca import KernelPCA as KernelPCA
    from lowdim.methods.laplacian import LaplacianEigenmap as LaplacianEigenmap
    from lowdim.methods.lle import LocallyLinearEmbedding as LocallyLinearEmbedding
    from lowdim.methods.mds import MDS as MDS
    from lowdim.methods.pacmap import PaCMAP as PaCMAP
    from lowdim.methods.phate import PHATE as PHATE
    from lowdim.methods.sammon import Sammon as Sammon
    from lowdim.methods.spe import SPE as SPE
    from lowdim.methods.tsne import TSNE as TSNE
    from lowdim.methods.umap import UMAP as UMAP
    from lowdim.neighbors.dimension import intrinsic_dimension as intrinsic_dimension
    from lowdim.neighbors.graph import NeighborGraph as NeighborGraph
    from lowdim.neighbors.graph import neighbor_graph as neighbor_graph
    from lowdim.persistence.archive import load as load
    from lowdim.persistence.archive import save as save
    from lowdim.preprocessing.encoder import TableEncoder as TableEncoder
    from lowdim.preprocessing.table_model import TableModel as TableModel

# Names load on first use, so that the command starts without any numeric library.
_HOMES = {
    "Clusters": "evaluation.clusters.result",
    "Comparison": "evaluation.comparison",
    "Evaluation": "evaluation.result",
    "Explanation": "evaluation.explain.explanation",
    "InputError": "core.errors",
    "LowdimWarning": "core.errors",
    "NeighborGraph": "neighbors.graph",
    "NeighborsTransformer": "integrations.sklearn",
    "ParameterError": "core.errors",
    "Step": "layout.loop",
    "TableEncoder": "preprocessing.encoder",
    "TableModel": "preprocessing.table_model",
    "compare": "evaluation.compare",
    "embed_anndata": "integrations.anndata",
    "place_anndata": "integrations.scanpy.query",
    "evaluate": "evaluation.evaluate",
    "explain": "evaluation.explain.explain",
    "find_clusters": "evaluation.clusters.finder",
    "from_properties": "integrations.smile",
    "intrinsic_dimension": "neighbors.dimension",
    "load": "persistence.archive",
    "neighbor_graph": "neighbors.graph",
    "save": "persistence.archive",
    "sweep": "evaluation.compare",
    "to_properties": "integrations.smile",
}
_MODULES = ("compat", "datasets", "plot", "quality")
_HOMES |= {method.title: f"methods.{method.module}" for method in METHODS.values()}
__all__ = [*_HOMES, *_MODULES]

register_backends()


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("lowdim")
    if name in _MODULES:
        return import_module(f"lowdim.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'lowdim' has no attribute {name!r}")
    return getattr(import_module(f"lowdim.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
