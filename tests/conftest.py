import os

import pytest
from hypothesis import settings

import causal_gym

if causal_gym.__file__ is None:
    pytest.exit(f"Version 0.1.0 left compiled kernels that hide the package. Delete {causal_gym.__path__[0]}")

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
