"""Killing each process of a pool while it works."""

import json
import shutil
from collections import Counter

import pytest

from tests.services.jobs import HELD, gated, kill, logged, open_gate, script, starts
from tests.waiting import eventually


@pytest.mark.parametrize("transfer", ["NO", "YES"])
def test_a_thousand_jobs_each_run_once_though_the_schedd_is_killed(pool, transfer):
    script(pool, "note", f'echo "$1" >> {pool.work}/starts; echo "$1"')
    (pool.work / "out").mkdir()
    cluster = pool.submit(
        "executable = note\narguments = $(Process)\noutput = out/$(Process)\nlog = job.log\n"
        f"should_transfer_files = {transfer}\nrequest_disk = 1MB\nqueue 1000\n"
    )
    waiting = pool.spawn("wait", cluster)
    for count in (100, 400):
        eventually(lambda count=count: len(starts(pool)) >= count, 60)
        kill(pool, "schedd")
        assert len(starts(pool)) < 1000, "the kill came too late to prove anything"
    assert waiting.wait(120) == 0

    each_once = Counter(range(1000))
    assert Counter(map(int, starts(pool))) == each_once
    assert Counter(job["ProcId"] for job in pool.json("history")) == each_once
    assert all((pool.work / "out" / str(n)).read_text() == f"{n}\n" for n in range(1000))
    in_log = logged(pool.work / "job.log")
    for kind in ("SUBMIT", "EXECUTE", "JOB_TERMINATED"):
        assert Counter(event.proc for event in in_log if event.type.name == kind) == each_once
    lines = pool.kuntur("events", "--type", "finished", "--json").stdout.splitlines()
    events = {event["id"]: event for event in map(json.loads, lines)}
    assert Counter(event["data"]["proc"] for event in events.values()) == each_once
    assert pool.json("q") == []


@pytest.mark.parametrize("service", ["schedd", "collector", "negotiator", "nats"])
def test_a_running_job_outlives_a_killed_service_and_later_jobs_start(pool, service):
    gated(pool)
    eventually(lambda: starts(pool))
    kill(pool, service)
    gated(pool)
    eventually(lambda: len(starts(pool)) == 2)
    eventually(lambda: len(pool.json("status")) == 3)
    open_gate(pool)
    pool.kuntur("wait", 1, 2, "--timeout", 60)
    assert starts(pool) == ["1.0", "2.0"]


def test_a_restarted_startd_says_at_once_that_its_jobs_may_run_again(pool):
    gated(pool)
    eventually(lambda: starts(pool))
    kill(pool, "startd")
    eventually(lambda: len(starts(pool)) == 2)
    open_gate(pool)
    pool.kuntur("wait", 1, "--timeout", 60)
    (job,) = pool.json("history")
    assert job["JobRunCount"] == 2
    assert "was restarted" in job["VacateReason"]


def test_queue_and_history_come_back_from_the_bus_alone(pool):
    large = "x" * 5_000_000  # More than the log holds before it takes a snapshot.
    pool.submit(f'executable = /bin/true\n+Data = "{large}"\nqueue 2\n')
    pool.kuntur("wait", 1, "--timeout", 60)
    gated(pool, "hold = true\n+Row = $(Process)", count=3)
    pool.kuntur("rm", "2.1")
    queue, history = pool.json("q"), pool.json("history")
    assert [job["JobStatus"] for job in queue] == [HELD, HELD]
    assert [job.get("Data") for job in history] == [None, large, large]

    pool.kuntur("down")
    shutil.rmtree(pool.directory.state_folder)
    pool.up()
    assert (pool.json("q"), pool.json("history")) == (queue, history)
    assert gated(pool) == 3
