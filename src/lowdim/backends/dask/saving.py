"""The shards of a saved model: what its file holds of them, and their rows out and in."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from lowdim.backends.dask.regions import Regions, Voronoi
from lowdim.backends.dask.shards import Shard, Shards
from lowdim.backends.dask.tasks import compute, constant, current_client, persist, task
from lowdim.core.fields import State
from lowdim.core.remote import ShardFiles
from lowdim.core.types import Array
from lowdim.data.spaces.features import DenseFeatures
from lowdim.neighbors.search import SearchOptions
from lowdim.persistence.shards import read_shard
from lowdim.runtime.memory import require_memory


def export_shards(shards: Shards) -> State:
    """The values that `persistence.points.SHARDS` declares. The checksums are yet to be filled."""
    regions = shards.regions
    return {
        "checksums": np.zeros((len(shards.tasks), 4), np.uint64),
        "precision": shards.encoder.rows.dtype.name,
        "shard_of": shards.shard_of,
        "max_rows": shards.max_rows,
        "centroids": regions.voronoi.centroids,
        "axes": regions.voronoi.axes,
        "voronoi_cells": regions.voronoi_cells,
        "starts": regions.starts,
    }


def shard_rows(shards: Shards) -> Iterator[Array]:
    """Fetch the shards' working rows one at a time, so that the workers need share no disk."""
    for shard in shards.tasks:
        yield compute([task(_rows, shard)], shards.are_here)[0]


def import_shards(
    files: ShardFiles, encoder: DenseFeatures, saved: State, options: SearchOptions
) -> Shards:
    """Read and check every shard, on the workers if there are any, where they then stay."""
    shard_of, are_here = saved["shard_of"], not current_client()
    if are_here:
        n_bytes = len(shard_of) * encoder.rows.shape[1] * encoder.rows.itemsize
        work = f"Opening the shards in {files.paths[0].parent}"
        require_memory(n_bytes, work, "Load the model while a Dask cluster is current.")
    shared, sizes = constant((encoder, options)), np.bincount(shard_of).tolist()
    each = zip(files.paths, saved["checksums"], sizes, strict=True)
    tasks = persist(task(_shard, file, checksum, size, shared) for file, checksum, size in each)
    compute(task(bool, shard) for shard in tasks)  # waits for them, and raises any fault now
    voronoi = Voronoi(saved["centroids"], saved["axes"])
    regions = Regions(voronoi, saved["voronoi_cells"], saved["starts"])
    return Shards(encoder, regions, shard_of, tasks, saved["max_rows"], are_here)


def _rows(shard: Shard) -> Array:
    return shard.space.rows


def _shard(
    file: Path, checksum: Array, size: int, shared: tuple[DenseFeatures, SearchOptions]
) -> Shard:
    encoder, options = shared
    rows = read_shard(file, checksum, (size, encoder.rows.shape[1]), encoder.rows.dtype.name)
    return Shard(replace(encoder, rows=rows), options.method, options.seed)
