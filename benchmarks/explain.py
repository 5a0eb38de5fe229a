"""The time that `lowdim.explain` takes, whether it finds what was planted, and its false alarms.

    python -m benchmarks.explain [CASE ...] [--rows N] [--jobs N]

The cases are "table", "counts" and "text", which are simulated, and "chance", which explains random
groups of the rows of the public tables in tables.toml.
"""

import argparse
import resource
import time
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

import lowdim
from benchmarks.tables import catalogue

GROUPS, MARKERS = 20, 5
Case = tuple[Any, np.ndarray, list[set[str]]]  # a table, its labels, and each group's markers


def _labels(rng: np.random.Generator, n_rows: int) -> np.ndarray:
    """Groups whose sizes span a factor of 100."""
    shares = np.geomspace(1, 0.01, GROUPS)
    return rng.choice(GROUPS, n_rows, p=shares / shares.sum())


def table(n_rows: int = 1_000_000) -> Case:
    """50 heavy-tailed quantities with gaps, a category, a date and an identifier."""
    rng = np.random.default_rng(0)
    labels, X = _labels(rng, n_rows), rng.standard_t(2, (n_rows, 50)).astype(np.float32)
    X[np.arange(n_rows), labels] += 2
    X[rng.random(n_rows) < 0.1, ::10] = np.nan
    frame = pd.DataFrame(X).add_prefix("x")
    frame["shop"] = rng.choice(["web", "app", "store"], n_rows)
    frame["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.random(n_rows) * 999, "D")
    frame["id"] = np.argsort(np.argsort(labels, kind="stable"))
    return frame, labels, [{f"x{group}"} for group in range(GROUPS)]


def counts(n_rows: int = 30_000, n_genes: int = 30_000) -> Case:
    """Sparse counts of genes, with markers at eight times their rate, and depths that differ."""
    rng = np.random.default_rng(0)
    labels, rates = np.sort(_labels(rng, n_rows)), rng.lognormal(-4.5, 1.8, n_genes)
    rates[: GROUPS * MARKERS], blocks = 0.2, []
    for group, size in enumerate(np.bincount(labels)):
        own = rates * np.where(np.arange(n_genes) // MARKERS == group, 8, 1)
        depths = rng.poisson(own.sum() * rng.lognormal(group % 2, 0.3, size))
        genes = rng.choice(n_genes, depths.sum(), p=own / own.sum()).astype(np.int32)
        entries = np.ones(len(genes), np.float32), genes, np.r_[0, depths.cumsum()]
        blocks.append(sp.csr_array(entries, (size, n_genes)))
        blocks[-1].sum_duplicates()
    names = np.char.add("column", np.arange(1, GROUPS * MARKERS + 1).astype(str))
    return sp.vstack(blocks), labels, [set(own) for own in names.reshape(GROUPS, -1)]


def text(n_rows: int = 1_000_000) -> Case:
    """Texts of ten words with Zipf's frequencies, of which a third hold their group's own word."""
    rng = np.random.default_rng(0)
    labels, words = _labels(rng, n_rows), rng.zipf(1.2, (n_rows, 10)) % 100_000
    texts = [" ".join([f"w{word}" for word in row]) for row in words.tolist()]
    for row in np.flatnonzero(rng.random(n_rows) < 1 / 3):
        texts[row] += f" topic{labels[row]}"
    return texts, labels, [{f"topic{group}"} for group in range(GROUPS)]


def planted(name: str, case: Case, n_jobs: int) -> None:
    data, labels, markers = case
    start, cpu = time.perf_counter(), time.process_time()
    explanation = lowdim.explain(data, labels, n_jobs=n_jobs)
    seconds, cpu = time.perf_counter() - start, time.process_time() - cpu
    n_found = 0
    for profile, own in zip(explanation, markers, strict=True):
        traits = [t.level or t.column for t in profile.traits if t.column != "total count"]
        n_found += len(own.intersection(traits[: len(own)]))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"{name}: {len(labels):,} rows in {seconds:.1f} s ({cpu:.1f} s of CPU; the process has "
        f"peaked at {peak:.1f} GB). {n_found} of {sum(map(len, markers))} markers lead their lists."
    )


def chance(n_jobs: int) -> None:
    """How often a random group of a real table's rows has a clear trait, and a name."""
    frames = [entry.load() for entry in catalogue(unseen=False).values()]
    rng = np.random.default_rng(0)
    for size in 3, 5, 10, 30, 100:
        profiles = []
        for frame in [frame for frame in frames if len(frame) >= 2 * size]:
            labels = np.arange(len(frame)) // size
            labels[labels >= min(len(frame) // size, 30)] = -1
            profiles += lowdim.explain(frame, rng.permutation(labels), n_jobs=n_jobs)
        clear = np.mean([any(trait.is_clear for trait in p.traits) for p in profiles])
        named = np.mean([bool(profile.named_for) for profile in profiles])
        print(
            f"chance: of {len(profiles):,} random groups of {size} rows in {len(frames)} tables, "
            f"{clear:.1%} have a clear trait and {named:.1%} a name."
        )


def main() -> None:
    cases = {"table": table, "counts": counts, "text": text}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*cases, "chance"])
    parser.add_argument("--rows", type=int)
    parser.add_argument("--jobs", type=int, default=-1)
    arguments = parser.parse_args()
    for name in arguments.cases:
        if name == "chance":
            chance(arguments.jobs)
        else:
            planted(name, cases[name](*filter(None, [arguments.rows])), arguments.jobs)


if __name__ == "__main__":
    main()
