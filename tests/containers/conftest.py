"""Each module has one stack, which its tests share. A test that fails prints its logs."""

import os

import pytest

from tests.images import has_engine

LOG_LINES = 40

# Each stack takes itself down, and the reaper's image could not be pulled everywhere.
os.environ["TESTCONTAINERS_RYUK_DISABLED"] = "true"


@pytest.fixture(scope="session", autouse=True)
def _engine():
    if not has_engine():
        pytest.skip("the pool runs in containers, and no Docker engine answers here")


def pytest_itemcollected(item):
    # The first test of a module also builds the images.
    item.add_marker(pytest.mark.timeout(1200))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.skipped and has_engine():
        report.outcome, report.longrepr = "failed", f"skipped with an engine: {report.longrepr}"
    elif report.failed and (stack := item.funcargs.get("stack")):
        report.sections.append(("containers", stack.logs(LOG_LINES)))
    return report
