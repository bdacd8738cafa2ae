"""The fixtures that start processes. A test that fails with one prints their logs."""

import contextlib
import itertools
import os

import pytest

from kuntur_config import load_config
from kuntur_pool.nats_program import find_nats_server
from tests.pool_fixture import NatsOnly, Pool

LOG_FOLDERS = pytest.StashKey[list]()
LOG_LINES = 60
IN_PROCESS = (
    *("access", "backup", "bindings", "chaos", "condor", "copies", "events", "handover"),
    *("hooks", "job_router", "web"),
)
"""In other folders, every command is a process of its own."""


@pytest.fixture(scope="session", autouse=True)
def _apart_from_the_users_pool(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        for name in list(os.environ):
            is_knob = name.upper().startswith("_CONDOR_") and name != "_CONDOR_NATS_SERVER"
            if is_knob or name == "KUNTUR_POOL":
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def nats_program():
    return find_nats_server(load_config(None))


@pytest.fixture
def nats_only(request, tmp_path, nats_program):
    server = NatsOnly(tmp_path, nats_program)
    request.node.stash.setdefault(LOG_FOLDERS, []).append(server.directory.log_folder)
    yield server
    server.kill()


@pytest.fixture
def make_pool(request, tmp_path, nats_program):
    """`make_pool(config_text)` starts a pool; with `up=False` the test starts it."""
    numbers = itertools.count()
    with contextlib.ExitStack() as pools:

        def make(config_text="", *, up=True):
            folder = tmp_path / f"pool{next(numbers)}"
            pool = Pool(folder, config_text, in_process=request.path.parent.name in IN_PROCESS)
            pools.callback(pool.close)
            request.node.stash.setdefault(LOG_FOLDERS, []).append(pool.directory.log_folder)
            return pool.up() if up else pool

        yield make


@pytest.fixture
def pool(make_pool):
    return make_pool()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for folder in item.stash.get(LOG_FOLDERS, []):
            for log in sorted(folder.glob("*.log")):
                lines = log.read_text(errors="replace").splitlines()[-LOG_LINES:]
                report.sections.append((str(log), "\n".join(lines)))
    return report
