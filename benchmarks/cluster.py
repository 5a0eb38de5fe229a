"""Embed more data than any one process may hold: python -m benchmarks.cluster

The workers are processes on this machine, and Dask kills one that passes its memory limit.
The client, which also runs the scheduler and the layout, has its peak measured.
Once the cluster is closed, the local search is timed on the same rows and cores. Both searches
first run on a few rows, so that neither time includes imports or loading kernels.
"""

import argparse
import logging
import os
import resource
import sys
import tempfile
import time
import warnings
from itertools import pairwise

import dask
import dask.array as da
import numpy as np
from distributed import Client
from scipy.spatial import KDTree

import lowdim

CLASSES, LATENT, K = 30, 12, 15
WARM_UP_ROWS = 40_000  # enough for shards that are searched as the large ones are


def labels_of(start, stop):
    return np.arange(start, stop) % CLASSES


def block(start, stop, width):
    """Clusters of 12 dimensions, turned into the whole width, with noise in every column."""
    shared, own = np.random.default_rng(0), np.random.default_rng([1, start])
    centres = 2 * shared.standard_normal((CLASSES, LATENT), np.float32)
    turn = shared.standard_normal((LATENT, width), np.float32)
    latent = centres[labels_of(start, stop)] + own.standard_normal((stop - start, LATENT), "f4")
    return latent @ turn + own.random((stop - start, width), np.float32)


def make(rows, width):
    edges = [*range(0, rows, (8 << 20) // width), rows]
    return da.concatenate(
        [
            da.from_delayed(dask.delayed(block)(a, b, width), (b - a, width), np.float32)
            for a, b in pairwise(edges)
        ]
    )


def true_recall(X, graph, count=200):
    """Against brute force, on rows that the search's own measurement did not choose."""
    queries = X[:count].compute().astype(np.float64)

    def nearest(rows):
        rows = rows.astype(np.float64)
        squares = (rows**2).sum(axis=1) - 2 * queries @ rows.T + (queries**2).sum(axis=1)[:, None]
        return np.sort(squares, axis=1)[:, : K + 1].copy()

    parts = dask.compute(*map(dask.delayed(nearest), X.to_delayed().ravel()))
    reach = np.sqrt(np.sort(np.hstack(parts), axis=1)[:, K : K + 1])
    return (graph.distances[:count] <= reach * (1 + 1e-5)).mean()


def label_accuracy(Y, count=5000):
    labels = labels_of(0, len(Y))
    votes = labels[KDTree(Y).query(Y[:count], 11)[1][:, 1:]]
    return np.mean([np.bincount(line).argmax() for line in votes] == labels[:count])


def peak_megabytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def time_local_search(X, remote_seconds):
    lowdim.neighbor_graph(X[:WARM_UP_ROWS].compute(), K)
    rows, reading = timed(X.compute)
    graph, seconds = timed(lowdim.neighbor_graph, rows, K)
    print(f"Local     graph {seconds:.1f} s at recall {graph.recall:.3f}, rows {reading:.1f} s")
    print(
        f"Ratio     {remote_seconds / seconds:.1f} to the local search of rows in memory, "
        f"{remote_seconds / (seconds + reading):.1f} if it too must first make them"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000)
    parser.add_argument("--width", type=int, default=1024)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--limit", type=int, default=1000, help="megabytes a worker")
    options = parser.parse_args()
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    X = make(options.rows, options.width)
    print(f"Data      {options.rows:,} × {options.width:,} float32, {X.nbytes / 1e6:,.0f} MB")
    with (
        tempfile.TemporaryDirectory() as folder,
        Client(
            n_workers=options.workers,
            threads_per_worker=1,
            memory_limit=options.limit * 10**6,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address="127.0.0.1:0",
            local_directory=folder,
            silence_logs=logging.ERROR,
        ) as client,
    ):
        processes = set(client.run(os.getpid).values())
        lowdim.neighbor_graph(X[:WARM_UP_ROWS], K)
        graph, searching = timed(lowdim.neighbor_graph, X, K)
        model, laying_out = timed(lowdim.UMAP(n_neighbors=K).fit, X, neighbors=graph)
        saving = timed(lowdim.save, model, os.path.join(folder, "model"))[1]
        print(f"Time      graph {searching:.1f} s, UMAP {laying_out:.1f} s, saving {saving:.1f} s")
        Y = model.embedding_
        peaks, own = client.run(peak_megabytes).values(), peak_megabytes()
        lost = len(processes - set(client.run(os.getpid).values()))
        listed = ", ".join(f"{peak:,.0f}" for peak in peaks)
        print(f"Workers   peaks of {listed} MB, limit {options.limit:,} MB, {lost} restarted")
        print(f"Client    peak of {own:,.0f} MB")
        print(
            f"Recall    {true_recall(X, graph):.3f}, by the graph's own measure {graph.recall:.3f}"
        )
        print(f"Accuracy  {label_accuracy(Y):.3f} of labels, by 10 neighbours in the map")
    time_local_search(X, searching)


if __name__ == "__main__":
    main()
