"""The peers' own tests, run against lowdim.compat: `make test-peers`.

    python -m benchmarks.peer_suites sklearn [pytest's options]
    python -m benchmarks.peer_suites umap CHECKOUT/umap/tests [pytest's options]

scikit-learn installs its tests. umap-learn's packages hold none, so they need a checkout. The
peer's public names are bound to the adapters, and its private ones stay. A test that passes
without calling an adapter says nothing of lowdim, and is not counted. `peer_suites.toml` gives
the reason for each other exclusion and each failure, and the run fails if one has none.
"""

import functools
import importlib
import inspect
import sys
import tomllib
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from lowdim.compat import manifold, umap

REASONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


class Tally:
    """A pytest plugin that sorts the tests by their outcome, and by whether they reach lowdim."""

    def __init__(self, reasons: dict[str, dict[str, str]]) -> None:
        self.reasons, self.calls = reasons, 0
        self.fixtures, self.reached, self.outcomes = set(), set(), {}

    def replace(self, ours, theirs: str) -> None:
        """Bind a module's public names to the adapters, in the peer and where it defines them."""
        module = importlib.import_module(theirs)
        for name in ours.__all__:
            adapter = getattr(ours, name)
            if not callable(adapter) or not hasattr(module, name):
                continue
            if inspect.isclass(adapter):
                adapter.fit = self._counting(adapter.fit)
            else:
                adapter = self._counting(adapter)
            for home in module, sys.modules[getattr(module, name).__module__]:
                setattr(home, name, adapter)

    def _counting(self, function):
        @functools.wraps(function)
        def counted(*args, **kwargs):
            self.calls += 1
            return function(*args, **kwargs)

        return counted

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef):
        before = self.calls
        try:
            return (yield)
        finally:
            if self.calls > before:
                self.fixtures.add(fixturedef.argname)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        before = self.calls
        try:
            return (yield)
        finally:
            if self.calls > before or self.fixtures & set(item.fixturenames):
                self.reached.add(item.nodeid)

    def pytest_runtest_logreport(self, report) -> None:
        if report.when == "call" or not report.passed:
            self.outcomes[report.nodeid] = report.outcome

    def pytest_collectreport(self, report) -> None:
        if report.failed:
            self.outcomes[report.nodeid] = "failed"

    def verdict(self, test: str) -> tuple[str, str]:
        """A test's kind, and the reason for it."""
        name, outcome = Path(test).name.split("[")[0], self.outcomes[test]

        def reason(table: str) -> str | None:
            entries = self.reasons.get(table, {}).items()
            return next((why for key, why in entries if fnmatchcase(name, key)), None)

        if outcome == "skipped":  # or expected to fail
            return "skipped", "The peer's suite skips it here."
        if why := reason("private"):
            return "excluded", why
        if outcome == "failed":
            return ("failed", why) if (why := reason("differs")) else ("unexplained", "")
        if test not in self.reached:
            if why := reason("differs"):  # of a feature that only the peer has
                return "failed", why
            return "excluded", "It calls only the peer's own code."
        return "passed", ""

    def report(self) -> bool:
        """Print every test that did not pass, and the counts. Return whether all is explained."""
        verdicts = {test: self.verdict(test) for test in self.outcomes}
        groups = Counter((*v, Path(test).name.split("[")[0]) for test, v in verdicts.items())
        for (kind, why, name), count in sorted(groups.items()):
            if kind != "passed":
                print(f"{kind:11} {count:2} × {name}  {why}")
        counts = Counter(kind for kind, _ in verdicts.values())
        public = counts["passed"] + counts["failed"] + counts["unexplained"]
        share = counts["passed"] / max(public, 1)
        print(f"{len(verdicts)} tests: {dict(counts)}")
        print(f"{counts['passed']} of the {public} tests of public behaviour pass: {share:.1%}")
        return public > 0 and not counts["unexplained"]


def main(peer: str, *options: str) -> int:
    tally = Tally(REASONS[peer])
    if peer == "sklearn":
        tally.replace(manifold, "sklearn.manifold")
        options = ("--pyargs", "sklearn.manifold.tests", *options)
    else:
        tally.replace(umap.umap_, "umap.umap_")
        tally.replace(umap.utils, "umap.utils")
        sys.modules["umap"].UMAP = umap.UMAP
        # The tests are a subpackage of umap, so the installed one must find them.
        sys.modules["umap"].__path__.append(str(Path(options[0]).resolve().parent))
    own = ["-q", "--tb=no", "-c", "/dev/null", "-p", "no:cacheprovider", "--disable-warnings"]
    pytest.main([*own, "--continue-on-collection-errors", *options], plugins=[tally])
    return 0 if tally.report() else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
