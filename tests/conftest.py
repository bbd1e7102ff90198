import importlib.util
import os

import pytest
from hypothesis import settings

# The tests already fill every core, and threads that spin while they wait would make them several times slower.
os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}

package = importlib.util.find_spec("causal_gym")
if package and package.origin is None:
    pytest.exit(f"Version 0.1.0 left kernels that hide the package. Delete {package.submodule_search_locations[0]}")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _without_skips((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _without_skips((yield))


def _without_skips(report):
    """Where every extra is meant to be installed, a skipped test is a failure."""
    if report.skipped and os.environ.get("FORBID_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture
def no_output(monkeypatch):
    """For tests of what a benchmark runs and stores: drawing would take most of their time."""
    monkeypatch.setattr("causal_gym.bench.Results.write", lambda *arguments: None)
