"""`lowdim warmup` leaves no kernel to compile."""

import subprocess
import sys

PROGRAM = """
import importlib, pkgutil, lowdim
from lowdim.cli.warmup import warmup
from numba.core.dispatcher import Dispatcher

warmup()
for module in pkgutil.walk_packages(lowdim.__path__, "lowdim."):
    for name, value in vars(importlib.import_module(module.name)).items():
        if isinstance(value, Dispatcher) and value.stats.cache_path and not value.signatures:
            print(value.__name__)
"""
# Only other kernels call these, and carry their code.
INNER = {
    "_pack_list",
    "_queries_by_list",
    "_spare_panels",
    "new_heap",
    "_search",
    "_factor_front",
    "_separate",
    "_settle",
    "pull_one",
}


def test_every_kernel_is_compiled():
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert set(printed.split()) <= INNER
