"""Running a program as a user would, in a new process, with or without umap-learn."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
# `-S` leaves the environment's packages out, and the folder that stands in for them is added.
LAUNCHER = """
import json, runpy, site, sys
packages, on_lowdim, program, function, folder = sys.argv[1:]
site.addsitedir(packages)
if int(on_lowdim):
    import lowdim.compat
    lowdim.compat.install()
else:  # pynndescent 0.7 and later return a sparse array, on which scanpy 1.11 calls this
    import scipy.sparse as sp
    sp.csr_array.getnnz = sp.csr_matrix.getnnz
result = runpy.run_path(program)[function](folder)
result["modules"] = {name: getattr(module, "__name__", "") for name, module in sys.modules.items()}
print(json.dumps(result))
"""


@pytest.fixture(scope="session")
def program(tmp_path_factory):
    """Call a function of a file in `programs` with a folder, and return the dict that it gives."""
    packages, without = Path(sysconfig.get_path("purelib")), tmp_path_factory.mktemp("packages")
    for entry in packages.iterdir():
        if not entry.name.startswith("umap"):
            (without / entry.name).symlink_to(entry)

    def run(name, function, folder, *, on_lowdim=True, has_umap_learn=True):
        site = packages if has_umap_learn else without
        arguments = map(str, (site, int(on_lowdim), PROGRAMS / name, function, folder))
        done = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *arguments], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout.splitlines()[-1])

    return run
