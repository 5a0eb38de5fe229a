"""What `find_clusters` finds in data of known groups, and its time on a million rows.

python -m benchmarks.clusters groups    # the table in docs/clusters.md
python -m benchmarks.clusters million   # the time beside the UMAP fit's, and that of a picture
"""

import argparse
import io
import time
import warnings
from functools import partial

import matplotlib
import numpy as np
from sklearn.datasets import make_swiss_roll
from sklearn.metrics import adjusted_rand_score

import lowdim
from benchmarks import shapes
from benchmarks.workloads import load

USUAL = lowdim.UMAP, lowdim.TSNE, lowdim.PaCMAP
CLUMPY = partial(lowdim.TSNE, perplexity=5), partial(lowdim.UMAP, n_neighbors=5, min_dist=0)
ATLAS_SIZES = 1600, 2400, 1300, 1200, 700, 400, 150, 100, 16, 16, 10, 80  # the last are doublets


def one(X):
    return X, np.zeros(len(X), int)


def noise(rng):
    for width in 1, 2, 3, 5, 10, 30, 100:
        for n in 100, 500, 3000:
            yield one(rng.random((n, width)))
            yield one(rng.normal(size=(n, width)))


def curves(rng):
    for n, width, blur in (500, 2, 0.05), (2000, 3, 0.01), (2000, 10, 0.02), (4000, 3, 0):
        angles, X = rng.uniform(0, 5, n), blur * rng.normal(size=(n, width))
        X[:, :2] += np.c_[np.cos(angles), np.sin(angles)]
        yield one(X)
    yield one(make_swiss_roll(3000, noise=0.2, random_state=rng.integers(1000))[0])


def lineage(rng):
    yield one(shapes.tree(rng.integers(10, 1000))[0])


def unequal(rng):
    sizes, radii = (5000, 600, 100, 30, 15), (2, 0.2, 1, 0.05, 1)
    labels = np.repeat(np.arange(5), sizes)
    X = rng.normal(size=(len(labels), 10)) * np.array(radii)[labels, None]
    yield X + 14 * np.eye(10)[labels], labels


def touching(rng):
    labels = np.repeat(np.arange(8), (500, 400, 300, 200, 150, 100, 60, 40))
    for centers in np.array(list(np.ndindex(2, 2, 2))), np.eye(50)[:8] / 2**0.5:
        yield 6 * centers[labels] + rng.normal(size=(len(labels), centers.shape[1])), labels


def rare(rng):
    labels = np.arange(20_000) < 20
    yield rng.normal(size=(20_000, 20)) + 2.5 * labels[:, None], labels


def atlas(rng):
    yield shapes.atlas(rng.integers(10, 1000))[0], np.repeat(np.arange(12), ATLAS_SIZES)


def workload(name, rows, rng):
    yield load(name, rows)


CASES = {
    "Noise": (noise, CLUMPY),
    "Curves and a Swiss roll": (curves, CLUMPY),
    "A branching lineage": (lineage, USUAL),
    "5 blobs of 15 to 5,000 rows": (unequal, USUAL),
    "8 blobs, 6 standard deviations apart": (touching, USUAL),
    "20 rows beside 19,980": (rare, USUAL[:1]),
    "An atlas of 11 cell types": (atlas, USUAL),
    "digits": (partial(workload, "digits", None), USUAL),
    "images-50, 20,000 rows": (partial(workload, "images-50", 20_000), USUAL[:1]),
    "text, 20,000 rows": (partial(workload, "text", 20_000), USUAL[:1]),
}


def spread(values, form=""):
    return " to ".join(dict.fromkeys(format(end, form) for end in (min(values), max(values))))


def groups(seeds, n_jobs):
    print("| Data | Maps | Groups found | Adjusted Rand index |\n|---|---|---|---|")
    for name, (make, methods) in CASES.items():
        counts, scores = [], []
        for seed in seeds:
            for X, truth in make(np.random.default_rng(seed)):
                for method in methods:
                    Y = method(random_state=seed, n_jobs=n_jobs, verbose=False).fit_transform(X)
                    found = lowdim.find_clusters(X, Y, n_jobs=n_jobs)
                    counts.append(found.n_clusters)
                    scores.append(adjusted_rand_score(truth, found.labels))
        score = spread(scores, ".2f") if truth.any() else ""
        found = spread(counts)
        if not truth.any() and max(counts) > 1:
            found += f": more than 1 in {np.count_nonzero(np.array(counts) > 1)}"
        print(f"| {name} | {len(counts)} | {found} | {score} |", flush=True)


def timed(name, work):
    start, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{name}: {time.perf_counter() - start:.1f} s, CPU {time.process_time() - cpu:.1f} s")
    return result


def million(n_jobs):
    matplotlib.use("agg")
    X, labels = load("million")
    model = lowdim.UMAP(n_jobs=n_jobs, verbose=False)
    few = X[:50_000]  # loads the kernels and the fonts
    lowdim.plot.clusters(Y := model.fit_transform(few), lowdim.find_clusters(few, Y))
    Y = timed("UMAP", lambda: model.fit_transform(X))
    found = timed("find_clusters", lambda: lowdim.find_clusters(X, Y, n_jobs=n_jobs))
    print(found.summary)
    pictures = {
        "10 classes": partial(lowdim.plot.scatter, Y, labels),
        "10 classes as text": partial(lowdim.plot.scatter, Y, np.char.add("c", labels.astype(str))),
        "a quantity": partial(lowdim.plot.scatter, Y, X[:, 2]),
        "named clusters": partial(lowdim.plot.clusters, Y, found),
        "three dimensions": partial(lowdim.plot.scatter, X[:, :3], labels),
    }
    for name, draw in pictures.items():
        timed(f"PNG of {name}", lambda draw=draw: draw().figure.savefig(io.BytesIO(), dpi=150))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["groups", "million"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102])
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    warnings.simplefilter("ignore", lowdim.LowdimWarning)
    if options.part == "groups":
        groups(options.seeds, options.jobs)
    else:
        million(options.jobs)


if __name__ == "__main__":
    main()
