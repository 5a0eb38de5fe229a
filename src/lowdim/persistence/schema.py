"""Every kind of object that a saved model may hold, under the name that files know it by.

A name and its fields are part of the format, and a class's own name and module are not. A new
field needs a default, so that earlier files still load.
"""

from lowdim.data.duplicates import UniqueRows
from lowdim.data.metrics import Metric
from lowdim.data.points import Points
from lowdim.data.spaces.features import DenseFeatures, SparseFeatures
from lowdim.data.spaces.precomputed import Distances
from lowdim.data.spaces.raw import RawFeatures
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.shortest_paths.geodesics import Geodesics
from lowdim.layout.tsne.optimizer import TSNESchedule
from lowdim.layout.umap.optimizer import UMAPForces
from lowdim.linalg.pca import WeightedPCA
from lowdim.methods import (
    classical_mds,
    diffusion,
    isomap,
    kernel_pca,
    laplacian,
    lle,
    mds,
    sammon,
    spe,
    tsne,
    umap,
)
from lowdim.neighbors.knn import KNN
from lowdim.neighbors.search import CPUSearch
from lowdim.preprocessing.preparation import Preparation
from lowdim.preprocessing.table_model import TableModel
from lowdim.spectral.centered_kernel import CenteredKernelEigen
from lowdim.spectral.classical import Classical, LandmarkScaling
from lowdim.spectral.geodesic import GeodesicEmbedding
from lowdim.spectral.isomap import IsomapModel, IsomapSettings
from lowdim.spectral.kernel_pca import KernelPCAModel
from lowdim.spectral.kernels import Kernel
from lowdim.spectral.laplacian import Diffusion, LaplacianEmbedding
from lowdim.spectral.lle import LLEEmbedding
from lowdim.spectral.per_component import ComponentLayout, ComponentSplit
from lowdim.spectral.preimage import PreImage
from lowdim.stress.fit import StressMap, StressSettings
from lowdim.stress.spe import SPESchedule

RECORDS: dict[str, type] = {
    # The estimators
    "cmds": classical_mds.ClassicalMDS,
    "diffusion": diffusion.DiffusionMap,
    "isomap": isomap.Isomap,
    "kpca": kernel_pca.KernelPCA,
    "laplacian": laplacian.LaplacianEigenmap,
    "lle": lle.LocallyLinearEmbedding,
    "mds": mds.MDS,
    "sammon": sammon.Sammon,
    "spe": spe.SPE,
    "tsne": tsne.TSNE,
    "umap": umap.UMAP,
    # Their checked settings
    "cmds settings": classical_mds._Settings,
    "diffusion settings": Diffusion,
    "isomap settings": IsomapSettings,
    "kernel": Kernel,
    "kpca settings": kernel_pca._Settings,
    "lle settings": lle._Settings,
    "spe cooling": SPESchedule,
    "spe settings": spe._Settings,
    "stress settings": StressSettings,
    "tsne schedule": TSNESchedule,
    "tsne settings": tsne._Settings,
    "umap forces": UMAPForces,
    "umap settings": umap._Settings,
    # The fitted rows
    "dense features": DenseFeatures,
    "distances": Distances,
    "distinct rows": UniqueRows,
    "metric": Metric,
    "neighbors": KNN,
    "points": Points,
    "raw features": RawFeatures,
    "search": CPUSearch,
    "sparse features": SparseFeatures,
    # What places new rows
    "atlas": ComponentLayout,
    "classical": Classical,
    "division": ComponentSplit,
    "geodesic chart": GeodesicEmbedding,
    "geodesics": Geodesics,
    "kernel axes": KernelPCAModel,
    "landmark scaling": LandmarkScaling,
    "laplacian chart": LaplacianEmbedding,
    "linear chart": LLEEmbedding,
    "neighborhood": Neighborhood,
    "pre-image": PreImage,
    "projection": WeightedPCA,
    "scaling": CenteredKernelEigen,
    "stress map": StressMap,
    "unrolling": IsomapModel,
    # The command's own steps
    "preparation": Preparation,
    "table model": TableModel,
}
