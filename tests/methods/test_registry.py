"""A method is one file and one line, and no layer names a higher one."""

import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import lowdim

ROOT = Path(__file__).parents[2]
PACKAGE = Path(lowdim.__file__).parent
# The package, with its methods taken from the current folder
PROGRAM = """
import importlib.util, sys
package, tests = sys.argv[1:]
spec = importlib.util.spec_from_file_location(
    "lowdim", f"{package}/__init__.py", submodule_search_locations=[".", package]
)
sys.modules["lowdim"] = lowdim = importlib.util.module_from_spec(spec)
spec.loader.exec_module(lowdim)

import dask.array, numpy, pytest
from lowdim import warmup
from lowdim.cli.app import app

X = numpy.random.default_rng(0).random((200, 4))
numpy.save("x.npy", X)
app("embed x.npy -o y.npy --method largevis --save-model m -q".split(), standalone_mode=False)
assert (lowdim.load("m").transform(X) == lowdim.LargeVis().fit_transform(X)).all()
assert lowdim.LargeVis().fit(dask.array.from_array(X)).search_["index"] == "shards"
assert any(task.args[0] is lowdim.LargeVis for task in warmup._tasks())
files = [f"{tests}/{name}.py" for name in ("methods/test_promises", "persistence/test_round_trip")]
sys.exit(pytest.main([*files, "-q", "-k", "LargeVis", "-p", "no:cacheprovider"]))
"""


def test_the_manuals_new_method_works_everywhere(tmp_path):
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    source, line = (
        re.search(rf"(?ms)^```{kind}\n(.*?)^```", page)[1] for kind in ("python", "text")
    )
    folder = shutil.copytree(PACKAGE / "methods", tmp_path / "methods")
    (folder / "largevis.py").write_text(source, "utf-8")
    registry = (folder / "registry.py").read_text("utf-8")
    (folder / "registry.py").write_text(registry.replace("METHODS = {\n", "METHODS = {\n" + line))
    command = [sys.executable, "-c", PROGRAM, PACKAGE, ROOT / "tests"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) >= 15


def test_no_layer_names_a_higher_one_even_in_a_string():
    contract = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    layers = [layer.split(" | ") for layer in contract["contracts"][0]["layers"]]
    height = {name: -number for number, names in enumerate(layers) for name in names}
    named = set()
    for file in PACKAGE.glob("*/**/*.py"):
        own = file.relative_to(PACKAGE).parts[0]
        # Names in backticks are prose, such as a docstring's pointer to `lowdim.plot`.
        text = re.sub(r"`[^`\n]*`|>>> .*", "", file.read_text("utf-8"))
        others = set(re.findall(r"\blowdim\.(\w+)", text)) & set(height)
        named |= {(file.name, other) for other in others if height[other] > height[own]}
    assert named == set()
