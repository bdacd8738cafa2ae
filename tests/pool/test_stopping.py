"""How long a process has between SIGTERM and SIGKILL."""

import subprocess

import pytest

from kuntur_pool import stopping
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.roster import Member, Process

SLOW = "trap 'sleep 1.5; exit 0' TERM; echo; while :; do sleep 0.05; done"


@pytest.mark.parametrize(
    ("service", "seconds", "status"),
    [("startd", "600", 0), ("schedd", "600", -9), ("startd", "not a number", -9)],
)
def test_a_startd_gets_the_time_that_it_gives_its_jobs(
    tmp_path, monkeypatch, service, seconds, status
):
    monkeypatch.setattr(stopping, "GRACE_S", 0.5)
    directory = PoolDirectory(tmp_path)
    directory.create()
    (directory.config_folder / "site.conf").write_text(f"SHUTDOWN_GRACEFUL_TIMEOUT = {seconds}\n")
    with subprocess.Popen(["sh", "-c", SLOW], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        stopping.stop_members(directory, [Member(service, "node", Process.of(process.pid), 0)])
        assert process.wait() == status
