"""`kuntur backup` and `restore`, with real pools."""

from functools import partial

import psutil
import pytest

from tests.access.conftest import deployment  # noqa: F401
from tests.services.jobs import HELD, gated, open_gate, script, starts
from tests.waiting import eventually


@pytest.fixture
def make_pool(make_pool):
    return partial(make_pool)


def test_running_pool_comes_back_in_a_new_directory(make_pool):
    old, new = make_pool("SCHEDD_NAME = main"), make_pool(up=False)
    (old.work / "in").write_text("x" * 2_000_000)
    (old.work / "job.sub").write_text(
        "executable = /bin/cat\ninput = in\noutput = out$(Process)\nhold = $(Process)\nqueue 2\n"
    )
    old.kuntur("submit", "job.sub", "--spool")
    eventually(lambda: old.json("history"), 90)
    old.kuntur("prio", "someone", "--factor", "7")
    events = eventually(lambda: old.kuntur("events", "--since", "start", "--job", "1").stdout)
    file = old.work / "saved"
    assert "1 queue (main)" in old.kuntur("backup", file, "--with-keys").stdout
    assert file.stat().st_mode & 0o077 == 0
    assert "kuntur down" in old.kuntur("restore", file, "--force", check=False).stderr
    assert "no backup" in old.kuntur("backup", "in", check=False).stderr
    old.kuntur("down")
    assert "--force" in old.kuntur("restore", file, check=False).stderr

    (new.work / "cut").write_bytes(file.read_bytes()[:-20])
    assert "is damaged" in new.kuntur("restore", "cut", check=False).stderr
    assert new.directory.layout() is None
    assert "with the keys" in new.kuntur("restore", file).stdout
    (old.work / "in").unlink()
    new.up()
    assert new.directory.layout() == old.directory.layout()
    assert new.directory.user_credentials() == old.directory.user_credentials()
    assert new.kuntur("events", "--since", "start", "--job", "1").stdout.startswith(events)
    assert "someone" in new.kuntur("prio").stdout
    new.kuntur("release", "1.1")
    new.kuntur("wait", "1")
    assert sorted(job["ProcId"] for job in new.json("history")) == [0, 1]
    assert {(old.work / f"out{proc}").stat().st_size for proc in (0, 1)} == {2_000_000}
    assert new.submit("executable = /bin/true\nhold = true\nqueue\n") == 100_002


def test_startd_that_outlives_the_backup_gives_up_what_it_began_since(make_pool):
    pool = make_pool("DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD\nNUM_CPUS = 1")
    pool.spawn("serve", "startd")
    first = gated(pool)
    eventually(lambda: starts(pool), 90)
    script(pool, "long", "echo $$ >> pids; until [ -e end ]; do sleep 0.05; done")
    second = pool.submit(
        "executable = long\nshould_transfer_files = NO\nrequest_disk = 1MB\nqueue\n"
    )
    pool.kuntur("backup", "saved")
    open_gate(pool)
    pids = pool.work / "pids"
    [pid] = eventually(lambda: pids.exists() and pids.read_text().split(), 90)
    stray = psutil.Process(int(pid))
    pool.kuntur("down")
    pool.kuntur("restore", "saved", "--force")
    assert stray.is_running()
    pool.up()
    eventually(lambda: len(pids.read_text().split()) == 2, 120)
    assert not stray.is_running()
    (pool.work / "end").touch()
    pool.kuntur("wait", first, second, "--timeout", 100)
    assert starts(pool) == [f"{first}.0"] * 2
    assert sorted(job["ClusterId"] for job in pool.json("history")) == [first, second]


def test_state_moves_to_a_cluster_whose_services_are_stopped(pool, deployment):  # noqa: F811
    cluster = pool.submit("executable = /bin/true\nhold = true\nqueue\n")
    schedd = pool.json("q")[0]["GlobalJobId"].partition("#")[0]
    pool.kuntur("down")
    pool.kuntur("backup", file := pool.work / "saved")
    deployment.init("--schedd", schedd, servers=3)
    servers = deployment.start_servers()
    deployment.kuntur("restore", file)
    for server in servers:
        server.kill()
        server.wait()
    deployment.start_servers()
    deployment.serve("schedd", pool="home")
    deployment.await_log("schedd", "is ready")
    assert f"{cluster}.0" in deployment.kuntur("q", "--constraint", f"JobStatus == {HELD}").stdout
    assert "are running" in deployment.kuntur("restore", file, "--force", check=False).stderr
    deployment.kuntur("backup", "again")
    assert "1 queue" in deployment.kuntur("restore", "again", "--check").stdout
