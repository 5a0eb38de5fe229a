"""Fast, repeatable manifold learning behind one scikit-learn API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lowdim import datasets as datasets
    from lowdim import plot as plot
    from lowdim import quality as quality
    from lowdim.comparison.result import Comparison as Comparison
    from lowdim.comparison.runs import compare as compare
    from lowdim.comparison.runs import sweep as sweep
    from lowdim.core.errors import InputError as InputError
    from lowdim.core.errors import LowdimWarning as LowdimWarning
    from lowdim.core.errors import ParameterError as ParameterError
    from lowdim.evaluation.measure import evaluate as evaluate
    from lowdim.evaluation.result import Evaluation as Evaluation
    from lowdim.files.models import load as load
    from lowdim.files.models import save as save
    from lowdim.files.table_model import TableModel as TableModel
    from lowdim.integrations.cells import embed_anndata as embed_anndata
    from lowdim.integrations.smile import from_properties as from_properties
    from lowdim.integrations.smile import to_properties as to_properties
    from lowdim.integrations.transformer import NeighborsTransformer as NeighborsTransformer
    from lowdim.layout.loop import Step as Step
    from lowdim.methods.classical_mds import ClassicalMDS as ClassicalMDS
    from lowdim.methods.diffusion import DiffusionMap as DiffusionMap
    from lowdim.methods.isomap import Isomap as Isomap
    from lowdim.methods.kernel_pca import KernelPCA as KernelPCA
    from lowdim.methods.laplacian import LaplacianEigenmap as LaplacianEigenmap
    from lowdim.methods.lle import LocallyLinearEmbedding as LocallyLinearEmbedding
    from lowdim.methods.mds import MDS as MDS
    from lowdim.methods.sammon import Sammon as Sammon
    from lowdim.methods.spe import SPE as SPE
    from lowdim.methods.tsne import TSNE as TSNE
    from lowdim.methods.umap import UMAP as UMAP
    from lowdim.neighbors.dimension import intrinsic_dimension as intrinsic_dimension
    from lowdim.neighbors.public import NeighborGraph as NeighborGraph
    from lowdim.neighbors.public import neighbor_graph as neighbor_graph

# Names load on first use, so that the command starts without any numeric library.
_HOMES = {
    "ClassicalMDS": "methods.classical_mds",
    "Comparison": "comparison.result",
    "DiffusionMap": "methods.diffusion",
    "Evaluation": "evaluation.result",
    "InputError": "core.errors",
    "Isomap": "methods.isomap",
    "KernelPCA": "methods.kernel_pca",
    "LaplacianEigenmap": "methods.laplacian",
    "LocallyLinearEmbedding": "methods.lle",
    "LowdimWarning": "core.errors",
    "MDS": "methods.mds",
    "NeighborGraph": "neighbors.public",
    "NeighborsTransformer": "integrations.transformer",
    "ParameterError": "core.errors",
    "SPE": "methods.spe",
    "Sammon": "methods.sammon",
    "Step": "layout.loop",
    "TSNE": "methods.tsne",
    "TableModel": "files.table_model",
    "UMAP": "methods.umap",
    "compare": "comparison.runs",
    "embed_anndata": "integrations.cells",
    "evaluate": "evaluation.measure",
    "from_properties": "integrations.smile",
    "intrinsic_dimension": "neighbors.dimension",
    "load": "files.models",
    "neighbor_graph": "neighbors.public",
    "save": "files.models",
    "sweep": "comparison.runs",
    "to_properties": "integrations.smile",
}
_MODULES = ("datasets", "plot", "quality")
__all__ = [*_HOMES, *_MODULES]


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
