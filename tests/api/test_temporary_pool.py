"""A temporary pool leaves nothing behind, however it ends."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import kuntur
from tests.waiting import eventually

TEST = """import kuntur, sys
with kuntur.temporary_pool() as client:
    cluster = client.submit(executable="/bin/sleep", arguments=[600])
    next(cluster.events(types=["started"], follow=True))
    print(client.pool, flush=True)
    sys.stdin.read()
"""


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_pool_and_its_jobs_go_when_their_owner_is_killed(nats_program, tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    environ = os.environ | {"XDG_STATE_HOME": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", TEST], text=True, env=environ, **pipes) as owner:
        directory = Path(owner.stdout.readline().strip())
        processes = psutil.Process(owner.pid).children(recursive=True)
        assert len(processes) > 6
        owner.kill()
    eventually(lambda: not any(map(is_running, processes)), 90)
    assert not directory.exists()
    assert not list(tmp_path.iterdir())


def test_mistake_in_the_configuration_is_an_input_error(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with (
        pytest.raises(kuntur.InputError, match=r"config\.conf:2: error"),
        kuntur.temporary_pool("NUM_CPUS = 2\nSTART = (1 +"),
    ):
        pass
    assert not list(tmp_path.iterdir())
