"""Each finding of `kuntur doctor`, in a pool that is really broken."""

import contextlib
import json
import os
import signal
from unittest import mock

import psutil
import pytest

from tests.job_router.rig import route
from tests.services.jobs import kill
from tests.waiting import eventually


def examine(pool):
    done = pool.kuntur("doctor", "--json", check=False)
    report = json.loads(done.stdout)
    assert done.returncode == (not report["ok"])
    return report


def finding(pool, check, words="", where=""):
    """Waits for it."""
    last = []

    def found():
        last[:] = examine(pool)["findings"]
        return [
            f for f in last if f["check"] == check and words in f["text"] and where in f["where"]
        ]

    try:
        first = eventually(found, 40)[0]
    except AssertionError:
        pytest.fail(f"no {check} with '{words}' among {last}")
    assert first["cure"]
    return first


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def as_user(pool):
    """With nothing but an ordinary user's ticket."""
    ticket = pool.work / "ann.json"
    if not ticket.exists():
        pool.kuntur("user", "add", "ann", "-o", ticket)
    with mock.patch.dict(pool.environ, KUNTUR_POOL=str(ticket)):
        yield


def test_user_logs_that_lag_are_named(shared):
    cluster = shared.submit("executable = /bin/true\nhold = true\nlog = lag.log\nqueue")
    eventually((shared.work / "lag.log").read_text)
    with frozen(*(child.pid for child in psutil.Process(shared.pid("schedd")).children())):
        shared.kuntur("rm", cluster)
        assert finding(shared, "lag", "the user logs of")
    eventually(lambda: examine(shared)["ok"])


def test_a_sound_pool_has_no_findings_for_its_admin_or_a_user(shared):
    scope = ["this machine", "NATS", "6 instances", "1 queue"]
    assert examine(shared) == {"ok": True, "findings": [], "checked": scope, "unchecked": []}
    with as_user(shared):
        said = shared.kuntur("doctor").stdout
    assert "6 instances" in said
    assert "Not checked: NATS" in said


def test_files_that_are_newer_or_broken_show_even_from_a_ticket(shared, configure):
    configure("MAX_JOBS_PER_OWNER = 7\n")
    assert "older MAX_JOBS_PER_OWNER" in shared.kuntur("doctor", check=False).stdout
    configure("MAX_JOBS_PER_OWNER = many\n")
    assert finding(shared, "config", "must be a number", "90-more.conf:1")
    with as_user(shared):
        assert "90-more.conf:1" in finding(shared, "config", "would refuse", "schedd")["text"]
    configure("SEAT_TIMEOUT = 20\n")
    shared.kuntur("config", "reload")
    assert finding(shared, "config", "at the next start")["severity"] == "warning"


def test_a_frozen_service_is_told_from_a_dead_one(shared):
    with as_user(shared):
        pass
    with frozen(pid := shared.pid("negotiator")):
        assert f"kill -CONT {pid}" in finding(shared, "frozen", where="negotiator")["cure"]
        with as_user(shared):
            assert finding(shared, "frozen", "does not answer", "negotiator")


def test_held_and_hopeless_jobs_are_grouped_by_cause(shared):
    rule = 'periodic_hold = true\nperiodic_hold_reason = "no licence"\nperiodic_hold_subcode = 7'
    clusters = [
        shared.submit(f"executable = /bin/true\n{lines}\nqueue 12")
        for lines in (f"requirements = false\n{rule}", "hold = true", "request_cpus = 64")
    ]
    held = finding(shared, "held", "12 jobs are held for one cause")
    assert "no licence" in held["text"]
    assert "HoldReasonCode == 3 && HoldReasonSubCode == 7" in held["cure"]
    assert f"why {clusters[2]}.0" in finding(shared, "unmatchable", "12 jobs")["cure"]
    assert len(examine(shared)["findings"]) == 2
    shared.kuntur("rm", *clusters)


def test_a_site_that_cannot_be_reached_is_named(shared):
    peers = shared.directory.path / "peers"
    peers.mkdir(exist_ok=True)
    shared.kuntur("site", "allow", "far", "--owner", "ann", "-o", ticket := peers / "gone.json")
    content = json.loads(ticket.read_text())
    ticket.write_text(json.dumps(content | {"servers": ["nats://127.0.0.1:1"]}))
    grid = "universe = grid\ngrid_resource = kuntur far gone\nexecutable = /bin/true\nqueue"
    cluster = shared.submit(grid)
    assert finding(shared, "site", "cannot be reached", "job-router")
    shared.kuntur("rm", cluster, "--force")


def test_a_skewed_clock_and_a_broken_plugin_on_another_node(shared, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import time\nreal = time.time\ntime.time = lambda: real() + 300\n"
    )
    (about := tmp_path / "faulty-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: faulty\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[kuntur.executors]\nodd = no_such_module:probe\n")
    environ = shared.environ | {"PYTHONPATH": str(tmp_path)}
    startd = shared.spawn("serve", "startd", "--name", "far", env=environ)
    try:
        assert finding(shared, "clock", "ahead of", "startd far")
        assert finding(shared, "plugin", "no_such_module", "startd far")
        here = shared.spawn("doctor", env=environ).stdout.read()
        assert "problem: this machine: the executor 'odd'" in here
    finally:
        startd.terminate()
        startd.wait(60)


def test_further_services_are_told_apart(make_pool):
    pool = make_pool()
    startd = pool.spawn("serve", "startd", "--name", "second")
    schedd = pool.spawn("serve", "schedd", "--name", "batch")
    try:
        eventually(lambda: len(pool.json("status", "--services", "schedd", "startd")) == 4, 60)
        assert [slot["Name"] for slot in pool.json("status", "second")] == ["slot1@second"]
        assert pool.json("who", "second") == []
        assert f"The startd (pid {startd.pid}) is" in pool.kuntur("health", check=False).stdout
        schedd.kill()
        cure = finding(pool, "down", "not running", "schedd batch")["cure"]
        assert "'kuntur serve schedd --name batch'" in cure
    finally:
        for service in (startd, schedd):
            service.terminate()
            service.wait(60)


def test_a_pool_that_falls_apart(make_pool):
    broken = route("Typo", "REQUIREMENTS Owner ==")
    pool = make_pool(f"DAEMON_LIST = COLLECTOR SCHEDD JOB_ROUTER\n{broken}")
    assert finding(pool, "down", "no startd")
    assert finding(pool, "down", "not running", "negotiator")
    assert finding(pool, "route", "Typo is broken")

    server = pool.directory.nats_folder / "server.conf"
    server.write_text(server.read_text().replace("sync_interval: always", ""))
    kill(pool, "nats")
    assert finding(pool, "sync")

    for _ in range(3):
        kill(pool, "collector")
        eventually(lambda: pool.kuntur("health", "collector", check=False).returncode == 0, 60)
    with as_user(pool):
        assert finding(pool, "restarts", "died 3 times", "collector")

    (pool.directory.config_folder / "90.conf").write_text("JOB_ROUTER.LOG_LEVEL = loud\n")
    os.kill(pool.pid("job-router"), signal.SIGKILL)
    assert "its log ends" in finding(pool, "down", "LOG_LEVEL must be", "job-router")["text"]

    pool.directory.roster().supervisor.signal(signal.SIGKILL)
    assert finding(pool, "down", where="supervisor")
    with as_user(pool):
        assert finding(pool, "down", "no job router")

    pool.kuntur("down")
    assert "kuntur up" in finding(pool, "bus", "not running")["cure"]
    assert finding(pool, "config", "LOG_LEVEL must be")
    with as_user(pool):
        assert finding(pool, "bus")
