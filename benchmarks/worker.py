"""Time one entry of one case, in a process of its own: worker CASE ENTRY OUT.npz"""

import re
import resource
import sys
import time
import warnings
from pathlib import Path

import numpy as np

from benchmarks.cases import CASES
from benchmarks.workloads import load

REPEATS, PATIENCE = 5, 5.0  # work is repeated until it has taken so many seconds
LEAST = 0.05  # seconds, so that work of a millisecond gets more repeats


def peak_bytes() -> int:
    """Of this process or a child. Its own ru_maxrss would start at its parent's."""
    own = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * max(int(own[1]), resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)


def main(name: str, label: str, out: str) -> None:
    case = CASES[name]
    entry = case.entries[label]
    X = load(case.workload, entry.rows or case.rows)[0]
    warnings.simplefilter("ignore", FutureWarning)
    if entry.warm_up:
        entry.contender(X[: entry.warm_up])()
    work, seconds = entry.contender(X), []
    while (len(seconds) < REPEATS and sum(seconds) < PATIENCE) or sum(seconds) < LEAST:
        began = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - began)
        if len(seconds) == 1:
            peak = peak_bytes()
    np.savez(out, seconds=np.median(seconds), peak=peak, **result)


if __name__ == "__main__":
    main(*sys.argv[1:])
