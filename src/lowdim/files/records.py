"""Every kind of object that a saved model may hold, under the name that files know it by.

A name and its fields are part of the format, and a class's own name and module are not. A new
field needs a default, so that earlier files still load.
"""

from lowdim.core.distinct import Distinct
from lowdim.files.preparation import Preparation
from lowdim.files.table_model import TableModel
from lowdim.graph.neighborhoods import Neighborhood
from lowdim.graph.paths import Geodesics
from lowdim.layout.tsne import Schedule
from lowdim.layout.umap import Forces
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
from lowdim.neighbors.features import DenseFeatures, SparseFeatures
from lowdim.neighbors.metrics import Metric
from lowdim.neighbors.points import Points
from lowdim.neighbors.precomputed import Distances
from lowdim.neighbors.raw import RawFeatures
from lowdim.neighbors.search import Search
from lowdim.neighbors.shortlist import Neighbors
from lowdim.spectral.atlas import Atlas, Division
from lowdim.spectral.classical import Classical, LandmarkScaling
from lowdim.spectral.geodesic import GeodesicChart
from lowdim.spectral.inverse import PreImage
from lowdim.spectral.isomap import IsomapSettings, Unrolling
from lowdim.spectral.kernel_axes import KernelAxes
from lowdim.spectral.kernels import Kernel
from lowdim.spectral.laplacian import Diffusion, LaplacianChart
from lowdim.spectral.linear import Projection
from lowdim.spectral.lle import LinearChart
from lowdim.spectral.scaling import Scaling
from lowdim.stress.fit import StressMap, StressSettings
from lowdim.stress.proximity import Cooling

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
    "spe cooling": Cooling,
    "spe settings": spe._Settings,
    "stress settings": StressSettings,
    "tsne schedule": Schedule,
    "tsne settings": tsne._Settings,
    "umap forces": Forces,
    "umap settings": umap._Settings,
    # The fitted rows
    "dense features": DenseFeatures,
    "distances": Distances,
    "distinct rows": Distinct,
    "metric": Metric,
    "neighbors": Neighbors,
    "points": Points,
    "raw features": RawFeatures,
    "search": Search,
    "sparse features": SparseFeatures,
    # What places new rows
    "atlas": Atlas,
    "classical": Classical,
    "division": Division,
    "geodesic chart": GeodesicChart,
    "geodesics": Geodesics,
    "kernel axes": KernelAxes,
    "landmark scaling": LandmarkScaling,
    "laplacian chart": LaplacianChart,
    "linear chart": LinearChart,
    "neighborhood": Neighborhood,
    "pre-image": PreImage,
    "projection": Projection,
    "scaling": Scaling,
    "stress map": StressMap,
    "unrolling": Unrolling,
    # The command's own steps
    "preparation": Preparation,
    "table model": TableModel,
}
