"""What starts where and when, and what users can do about it."""

import json

import pytest

from tests.services.jobs import HELD, IDLE, REMOVED, gated, logged_types, open_gate, starts
from tests.waiting import eventually


def events(pool, kind):
    lines = pool.kuntur("events", "--type", kind, "--json").stdout.splitlines()
    return [json.loads(line) for line in lines]


def test_requests_round_up_and_never_overfill_the_machine(make_pool):
    pool = make_pool("NUM_CPUS = 8\nMEMORY = 1000")
    gated(pool, "request_memory = 300\nrequest_cpus = 2", count=4)
    eventually(lambda: len(starts(pool)) == 2)
    slots = eventually(lambda: len(found := pool.json("status")) == 3 and found)
    assert sorted((slot["Cpus"], slot["Memory"]) for slot in slots) == [
        (2, 384),
        (2, 384),
        (4, 232),
    ]
    assert [job["JobStatus"] for job in pool.json("q")] == [2, 2, IDLE, IDLE]
    open_gate(pool)
    pool.kuntur("wait", 1, "--timeout", 60)
    eventually(lambda: [slot["Memory"] for slot in pool.json("status")] == [1000])


def test_one_match_serves_job_after_job(make_pool):
    pool = make_pool("NUM_CPUS = 1")
    pool.kuntur("wait", pool.submit("executable = /bin/true\nqueue 20\n"), "--timeout", 60)
    assert len(events(pool, "job.started")) == 20
    assert len(eventually(lambda: events(pool, "match"))) == 1


def test_a_job_of_higher_priority_goes_before_those_that_wait_for_a_claim(make_pool):
    pool = make_pool("NUM_CPUS = 1")
    gated(pool, count=3)
    eventually(lambda: starts(pool))
    gated(pool, "priority = 5")
    open_gate(pool)
    pool.kuntur("wait", 1, 2, "--timeout", 60)
    assert starts(pool) == ["1.0", "2.0", "1.1", "1.2"]


@pytest.mark.parametrize(
    "colour", ["TARGET.Colour", 'TARGET[strcat("Col", "our")]', r'TARGET["\377"] ?: TARGET.Colour']
)
def test_jobs_are_told_apart_by_what_the_machine_reads(make_pool, colour):
    pool = make_pool(f'START = ({colour}) =?= "green"')
    open_gate(pool)
    gated(pool, '+Colour = $CHOICE(Process, "red", "green", "red", "green")', count=4)
    pool.kuntur("wait", "1.1", "1.3", "--timeout", 60)
    assert sorted(starts(pool)) == ["1.1", "1.3"]
    assert [job["Colour"] for job in pool.json("q")] == ["red", "red"]


def test_a_job_goes_to_the_machine_that_it_ranks_highest(pool):
    pool.spawn("serve", "startd", "--name", "second")
    eventually(lambda: len(pool.json("status")) == 2)
    for sign, on_second in (("", True), ("-", False)):
        cluster = pool.submit(
            f'executable = /bin/true\nrank = {sign}int(Name == "slot1@second")\nqueue'
        )
        pool.kuntur("wait", cluster, "--timeout", 60)
        (job,) = pool.json("history", cluster)
        assert job["LastRemoteHost"].endswith("@second") == on_second


def test_a_job_that_would_not_accept_its_own_slot_says_so(pool):
    gated(pool, "request_memory = 100\nrequirements = TARGET.Memory > 2000")

    def diagnosed():
        reason = pool.json("q")[0].get("LastRejMatchReason")
        return reason != "it waits for the negotiator" and reason

    reason = eventually(diagnosed)
    assert "Memory > 2000" in reason
    assert "128" in reason


def test_starting_a_job_does_not_undo_its_match(make_pool):
    pool = make_pool("START = TARGET.JobStatus == 1")
    for once in ("MY.NumShadowStarts =?= undefined", "MY.JobStartDate =?= undefined"):
        pool.submit(f"executable = /bin/true\nrequirements = {once}\nqueue 5\n")
    pool.kuntur("wait", 1, 2, "--timeout", 60)
    assert [job["NumJobMatches"] for job in pool.json("history")] == [1] * 10


def test_hold_stops_a_job_release_runs_it_again_and_rm_ends_it(pool):
    gated(pool, "log = job.log")
    eventually(lambda: pool.json("q")[0]["NumJobStarts"])
    pool.kuntur("hold", 1, "--reason", "a look")
    (job,) = pool.json("q")
    assert (job["JobStatus"], job["HoldReasonCode"]) == (HELD, 1)
    eventually(lambda: len(pool.json("status")) == 1)
    pool.kuntur("release", 1)
    eventually(lambda: pool.json("q")[0]["NumJobStarts"] == 2)
    pool.kuntur("rm", 1)
    (job,) = eventually(lambda: pool.json("history"))
    assert job["JobStatus"] == REMOVED
    assert "HoldReason" not in job
    assert job["LastHoldReason"].startswith("a look")
    eventually(lambda: "JOB_ABORTED" in logged_types(pool.work / "job.log"))
    assert logged_types(pool.work / "job.log") == [
        *("SUBMIT", "EXECUTE", "JOB_HELD", "JOB_EVICTED", "JOB_RELEASED"),
        *("EXECUTE", "JOB_EVICTED", "JOB_ABORTED"),
    ]


def test_the_ad_of_a_dead_startd_expires(make_pool):
    pool = make_pool("CLASSAD_LIFETIME = 2")
    second = pool.spawn("serve", "startd", "--name", "second")
    eventually(lambda: len(pool.json("status")) == 2)
    second.kill()
    expired = eventually(lambda: events(pool, "ad.expired"))
    assert [event["subject"] for event in expired] == ["slot1@second"]
    assert len(pool.json("status")) == 1


def test_many_large_ads_do_not_get_a_startd_cut_off_the_bus(make_pool):
    pool = make_pool("NUM_CPUS = 24")
    large = "x" * 10_000_000
    pool.submit(f'executable = /bin/true\nrequest_disk = 1MB\n+Large = "{large}"\nqueue 24\n')
    pool.kuntur("wait", 1, "--timeout", 100)
    assert "Slow Consumer" not in pool.directory.log_file("nats").read_text()
