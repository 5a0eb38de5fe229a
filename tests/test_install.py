"""The wheel holds all that the package needs, and the core needs no extra."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
WITHOUT_EXTRAS = """
import sys
extras = "pandas polars anndata dask distributed xlsxwriter python_calamine ipywidgets cupy"

class Absent:
    def find_spec(name, path, target=None):
        if name in extras.split():
            raise ModuleNotFoundError(name, name=name)

sys.meta_path.insert(0, Absent)
from lowdim.cli import main
main()
"""


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    files = (ROOT / "src").rglob("*.*")
    wanted = {f.relative_to(ROOT / "src").as_posix() for f in files if "__pycache__" not in f.parts}
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert wanted | {"lowdim/py.typed"} <= set(wheel.namelist())
        assert "lowdim/backends/cuda/kernels/umap.cu" in wanted
        assert "lowdim/evaluation/report/script/main.js" in wanted
        metadata = wheel.read(next(n for n in wheel.namelist() if n.endswith("METADATA"))).decode()
    # CuPy comes with its own extra, and not with `all`.
    needs = [line for line in metadata.splitlines() if line.startswith("Requires-Dist: cupy")]
    assert [line.partition("; ")[2] for line in needs] == ["extra == 'cuda'"]


def test_the_demo_works_without_extras(tmp_path):
    options = {"cwd": tmp_path, "check": True, "env": os.environ | {"MPLBACKEND": "agg"}}
    subprocess.run([sys.executable, ROOT / "examples" / "digits_table.py", "in.csv"], **options)
    command = "embed in.csv -o map.csv --label digit --plot map.png --report map.html"
    subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS, *command.split()], **options)
    lines = (tmp_path / "map.csv").read_text().splitlines()
    assert (lines[0], len(lines)) == ("digit,dim1,dim2", 1798)
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    assert '"lowdim/main.js": "data:text/javascript' in (tmp_path / "map.html").read_text("utf-8")
