"""Several instances of one service in a pool: who holds what, and who takes over."""

import json
import os
import signal
from functools import partial

import pytest

from tests.job_router.rig import route
from tests.services.jobs import RUNNING, gated, kill, open_gate, starts
from tests.waiting import eventually

SITE = 'GridResource = "batch slurm"\nRequirements = true\n'
PATIENT = "SEAT_TIMEOUT = 3600\n"
"""Whatever changes hands under this does so without waiting for a timeout."""


@pytest.fixture
def make_pool(make_pool):
    return partial(make_pool)


def instances(pool, service):
    return pool.json("status", "--services", service)


def states(pool, service):
    return {one["pid"]: one["state"] for one in instances(pool, service)}


def events(pool, kind):
    lines = pool.kuntur("events", "--type", kind, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def told_of(pool, pid):
    found = events(pool, "service")
    return [event["type"].rpartition(".")[2] for event in found if event["data"]["pid"] == pid]


def test_a_standby_schedd_follows_the_queue_and_takes_it_over_at_a_clean_stop(make_pool):
    pool = make_pool(PATIENT + "DAEMON_LIST = COLLECTOR NEGOTIATOR STARTD")
    first = pool.spawn("serve", "schedd")
    eventually(lambda: states(pool, "schedd") == {first.pid: "active"}, 60)
    pool.kuntur("run", "--", "true")
    running = gated(pool, count=2)
    eventually(lambda: len(starts(pool)) == 2)
    second = pool.spawn("serve", "schedd")
    held = ["the queue"], ["a copy of the queue"]
    eventually(lambda: tuple(one["holds"] for one in instances(pool, "schedd")) == held, 60)
    assert states(pool, "schedd") == {first.pid: "active", second.pid: "standby"}

    (pool.directory.config_folder / "60-more.conf").write_text("MAX_JOBS_PER_SUBMISSION = 1")
    assert pool.kuntur("config", "reload", "--service", "schedd").stdout.count("reloaded") == 2
    first.terminate()
    assert first.wait(30) == 0
    assert [job["JobStatus"] for job in pool.json("q")] == [RUNNING] * 2
    assert states(pool, "schedd") == {second.pid: "active"}
    (pool.work / "two.sub").write_text("executable = /bin/true\nqueue 2\n")
    assert "MAX_JOBS_PER_SUBMISSION" in pool.kuntur("submit", "two.sub", check=False).stderr

    open_gate(pool)
    pool.kuntur("wait", running)
    assert len(starts(pool)) == 2
    assert len(pool.json("history")) == len(events(pool, "job.finished")) == 3
    assert told_of(pool, first.pid) == ["started", "seated", "reloaded", "stopped"]
    assert told_of(pool, second.pid) == ["started", "reloaded", "seated"]


def test_a_frozen_schedd_is_replaced_and_exits_when_it_wakes(make_pool):
    pool = make_pool("SCHEDD.SEAT_TIMEOUT = 4")
    frozen, standby = pool.pid("schedd"), pool.spawn("serve", "schedd")
    eventually(lambda: states(pool, "schedd") == {frozen: "active", standby.pid: "standby"}, 60)
    os.kill(frozen, signal.SIGSTOP)
    try:
        pool.kuntur("run", "--", "true")
    finally:
        os.kill(frozen, signal.SIGCONT)
    eventually(lambda: pool.pid("schedd") != frozen)
    assert "another instance has taken" in pool.directory.log_file("schedd").read_text()
    wanted = {standby.pid: "active", pool.pid("schedd"): "standby"}
    eventually(lambda: states(pool, "schedd") == wanted, 60)
    assert "gone" in told_of(pool, frozen)


def test_collectors_share_queries_and_one_announces_ads(make_pool):
    pool = make_pool(PATIENT)
    first, second = pool.pid("collector"), pool.spawn("serve", "collector")
    eventually(lambda: states(pool, "collector") == {first: "leading", second.pid: "active"}, 60)

    def both_answer():
        assert len(pool.json("status")) == 1
        return all(one["counters"].get("queries", 0) > 2 for one in instances(pool, "collector"))

    eventually(both_answer, 60)

    def advertised(site):
        (pool.work / "ad").write_text(f'MyType = "Machine"\nName = "{site}"\n{SITE}')
        pool.kuntur("advertise", "ad")
        return eventually(lambda: [e for e in events(pool, "ad.arrived") if e["subject"] == site])

    assert len(advertised("north")) == 1
    kill(pool, "collector")
    eventually(lambda: sorted(states(pool, "collector").values()) == ["active", "leading"], 60)
    assert len(advertised("south")) == 1
    assert all(len(pool.json("status")) == 3 for _ in range(4))

    (pool.directory.config_folder / "60-more.conf").write_text("EVENT_RETENTION = 4000")
    second.send_signal(signal.SIGHUP)
    get = ("config", "get", "EVENT_RETENTION", "--service", "collector")
    eventually(lambda: f"(pid {pool.pid('collector')} on " in pool.kuntur(*get).stderr)
    pool.kuntur("config", "reload")
    assert pool.kuntur(*get).stderr == ""


def test_negotiators_divide_the_shapes_and_keep_a_limit_through_a_change_of_leader(make_pool):
    pool = make_pool("NEGOTIATOR.SEAT_TIMEOUT = 8\nLICENCE_LIMIT = 2")
    first, second = pool.pid("negotiator"), pool.spawn("serve", "negotiator")
    eventually(lambda: states(pool, "negotiator") == {first: "leading", second.pid: "active"}, 60)
    sweep = "executable = /bin/true\nrequest_memory = 100 + $(Process)\nqueue 12\n"

    def both_match():
        pool.kuntur("wait", pool.submit(sweep))
        return all(one["counters"]["shapes_matched"] for one in instances(pool, "negotiator"))

    eventually(both_match, 60)
    pool.kuntur("prio", "someone", "--factor", "7")
    licensed = gated(pool, "concurrency_limits = licence", count=4)
    eventually(lambda: len(starts(pool)) == 2)

    os.kill(first, signal.SIGSTOP)
    try:
        pool.kuntur("run", "--", "true")
    finally:
        os.kill(first, signal.SIGCONT)
    eventually(lambda: pool.pid("negotiator") != first)
    wanted = {second.pid: "leading", pool.pid("negotiator"): "active"}
    eventually(lambda: states(pool, "negotiator") == wanted, 60)
    assert [ad["PriorityFactor"] for ad in pool.json("prio", "someone")] == [7]
    assert pool.json("why", f"{licensed}.3")["cause"] == "concurrency_limit"
    assert len(starts(pool)) == 2

    second.terminate()
    assert second.wait(30) == 0
    open_gate(pool)
    pool.kuntur("wait", licensed)
    assert len(starts(pool)) == 4
    (last,) = instances(pool, "negotiator")
    assert last["holds"] == ["the accounts", "all shapes"]


def test_routers_divide_the_schedds_and_stand_by_for_each_other(make_pool):
    pool = make_pool(
        PATIENT + "SCHEDD_NAME = east\n" + route("Only", "MaxJobs = 1", "WaitWhenFull = true")
    )
    pool.spawn("serve", "schedd", "--name", "west")
    second = pool.spawn("serve", "job-router")

    def served():
        return sorted(one["holds"] for one in instances(pool, "job-router"))

    def loads():
        return [(ad.get("Schedd"), ad.get("NumJobs")) for ad in pool.json("routes")]

    eventually(lambda: served() == [["schedd east"], ["schedd west"]], 60)
    gated(pool, count=3)
    pool.kuntur("submit", "job.sub", "--schedd", "west")
    eventually(lambda: loads() == [("east", 1), ("west", 1)])
    for schedd in ("east", "west"):
        assert [ad["Schedd"] for ad in pool.json("routes", "--schedd", schedd)] == [schedd]

    second.terminate()
    eventually(lambda: served() == [["schedd east", "schedd west"]])
    eventually(lambda: loads() == [("east", 1), ("west", 1)] and len(starts(pool)) == 2)
    open_gate(pool)
    for schedd in ("east", "west"):
        pool.kuntur("wait", 1, "--schedd", schedd)
    assert len(starts(pool)) == 6
