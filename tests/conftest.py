import pytest
from hypothesis import HealthCheck, Phase, settings

from lowdim.cli import main

# Kernels compile inside the first example, so no deadline applies.
_common = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
# A failure is shrunk, but not explained, which would rerun a fit for each of its arguments.
_common["phases"] = [Phase.explicit, Phase.generate, Phase.shrink]
settings.register_profile("quick", max_examples=20, derandomize=True, **_common)
settings.register_profile("long", max_examples=300, **_common)


def pytest_configure(config):
    settings.load_profile(config.getoption("hypothesis_profile") or "quick")


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command line in an empty folder, and return what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line, code=0):
        with pytest.raises(SystemExit) as stop:
            main(line.split())
        printed = capfd.readouterr()
        assert (stop.value.code or 0) == code, printed.err
        return printed

    return run
