"""`kuntur why` and `kuntur q` on waiting jobs, for each reason that a job can wait."""

import shutil

import pytest

from tests.pool_fixture import ROOT
from tests.services.jobs import gated, kill, open_gate, starts
from tests.waiting import eventually

NEVER_RUNS = ROOT.parent / "shared/field/submit/osg-school-never-runs.sub"


def why(pool, job, cause, *options):
    """The whole explanation as one text, once it gives this cause."""
    found = eventually(lambda: (w := pool.json("why", job, *options))["cause"] == cause and w)
    return "\n".join([found["summary"], *found["evidence"], *found["advice"]])


def two_machines(make_pool, config):
    pool = make_pool(f'STARTD_ATTRS = Site\nSite = "north"\nsouth.Site = "south"\n{config}')
    pool.spawn("serve", "startd", "--name", "south")
    eventually(lambda: len(pool.json("status")) == 2)
    return pool


def test_jobs_that_no_machine_would_run(make_pool):
    pool = two_machines(make_pool, "south.MEMORY = 1000\nSTART = TARGET.Shy =!= true")
    large = gated(pool, "request_memory = 5000")
    torn = gated(pool, 'request_memory = 2000\nrequirements = TARGET.Site == "south"')
    shy = gated(pool, "+Shy = true")
    deferred = gated(pool, "deferral_time = 4000000000")
    fussy = gated(pool, "requirements = TARGET.Memory > 500")

    said = why(pool, large, "requirements")
    assert said.startswith(
        f"Job {large}.0 is idle: it needs Memory >= 5000 MiB (RequestMemory), "
        "and the most that any machine has is 4096 MiB."
    )
    said = why(pool, torn, "requirements")
    assert 'no machine meets both TARGET.Site == "south" and TARGET.Memory >= RequestMemory' in said
    assert "the most that any machine has is 1000 MiB" in said
    clauses = {c["text"]: (c["alone"], c["so_far"]) for c in pool.json("why", torn)["clauses"]}
    assert clauses['TARGET.OpSys == "LINUX"'] == (2, 1)
    assert clauses["TARGET.Memory >= RequestMemory"] == (1, 0)
    said = why(pool, torn, "requirements", "--machine", "south")
    assert "it does not accept slot1@south" in said
    assert "TARGET.Memory is 1000, RequestMemory is 2000" in said
    assert "TARGET.Shy =!= true is false (TARGET.Shy is true)" in why(pool, shy, "start")
    assert "TARGET.Memory is 128" in why(pool, fussy, "claims_refused")
    assert "deferred until 2096-10-02 07:06:40 UTC" in why(pool, deferred, "deferred")
    assert "the most that any machine has is 4096" in pool.kuntur("q", large).stdout
    assert not starts(pool)


def test_jobs_that_wait_for_room(make_pool):
    pool = two_machines(make_pool, "NUM_CPUS = 3\nNEGOTIATOR_RESERVE_AFTER = 1000")
    gated(pool, "request_cpus = 2\naccounting_group_user = first", count=2)
    eventually(lambda: len(starts(pool)) == 2)
    wide = gated(pool, "request_cpus = 2\naccounting_group_user = second")
    assert "not on any one machine" in why(pool, wide, "fragmentation")

    more = gated(pool, "accounting_group_user = first", count=3)
    eventually(lambda: len(starts(pool)) == 4)
    assert "the machines are busy" in why(pool, wide, "busy")
    assert "is ahead in fair share" in why(pool, f"{more}.2", "fair_share")
    assert "Cpus rounds up to 2, and 0 is free" in why(pool, wide, "busy", "--machine", "south")
    shares = {ad["Name"].partition("@")[0]: ad for ad in pool.json("prio")}
    assert [shares[name]["ActualPercent"] for name in ("first", "second")] == [100, 0]
    assert [shares[name]["DuePercent"] for name in ("first", "second")] == [66.67, 33.33]

    (pool.directory.config_folder / "60.conf").write_text("NEGOTIATOR_RESERVE_AFTER = 0")
    pool.kuntur("rm", f"{more}.2")
    pool.kuntur("config", "reload")
    late = gated(pool, "request_cpus = 3\naccounting_group_user = third")
    assert "is being kept for it" in why(pool, late, "making_room")
    open_gate(pool)
    pool.kuntur("wait", wide, late, "--timeout", 60)


def test_jobs_that_wait_for_a_limit_also_after_a_restart(make_pool):
    pool = make_pool(
        "NUM_CPUS = 8\nMAX_JOBS_RUNNING = 5\nDB_LIMIT = 1\n"
        "GROUP_NAMES = lab, empty\nGROUP_QUOTA_lab = 1\n"
    )
    pool.spawn("serve", "schedd", "--name", "other")
    pool.kuntur("prio", "capped", "--ceiling", 1)
    limited = gated(pool, "concurrency_limits = db", count=2)
    quota = gated(pool, "accounting_group = lab", count=2)
    zero = gated(pool, "accounting_group = empty")
    capped = gated(pool, "accounting_group_user = capped", count=2)
    throttled = gated(pool, "max_materialize = 1", count=2)
    eventually(lambda: len(starts(pool)) == 4)
    eventually(lambda: pool.kuntur("q", "--schedd", "other", check=False).returncode == 0)
    pool.kuntur("submit", "job.sub", "--schedd", "other", "concurrency_limits=db")

    kill(pool, "negotiator")
    said = why(pool, f"{limited}.1", "concurrency_limit")
    assert "the concurrency limit db is 1, and 1 of it is in use" in said
    assert "50-test.conf:3" in said
    assert "db is 1" in why(pool, 1, "concurrency_limit", "--schedd", "other")
    assert "lab uses 1 of a quota of 1" in why(pool, f"{quota}.1", "quota")
    assert "empty has a quota of zero" in why(pool, zero, "quota")
    assert "uses 1 of a ceiling of 1" in why(pool, f"{capped}.1", "ceiling")
    assert "max_materialize is 1" in why(pool, f"{throttled}.1", "schedd")
    assert "MAX_JOBS_RUNNING is 5" in why(pool, f"{gated(pool, count=2)}.1", "schedd_limit")
    eventually(lambda: len(starts(pool)) == 5)

    used = pool.json("prio", "capped")[0]["WeightedAccumulatedUsage"]
    pool.kuntur("down")
    assert pool.up().json("prio", "capped")[0]["WeightedAccumulatedUsage"] >= used > 0


def test_a_pool_without_machines_or_without_a_negotiator(make_pool):
    pool = make_pool("DAEMON_LIST = COLLECTOR SCHEDD")
    job = gated(pool)
    assert "the negotiator is not running" in why(pool, job, "no_negotiator")
    assert "it waits for the negotiator" in pool.kuntur("q").stdout
    pool.spawn("serve", "negotiator")
    assert "the pool has no machines" in why(pool, job, "no_machines")


def test_a_machine_preempts_for_the_job_that_it_prefers(make_pool):
    pool = make_pool("NUM_CPUS = 1\nRANK = TARGET.Urgent =?= true")
    plain = gated(pool)
    eventually(lambda: starts(pool))
    urgent = gated(pool, "+Urgent = true")
    eventually(lambda: starts(pool) == [f"{plain}.0", f"{urgent}.0"])
    (verdict,) = pool.json("why", plain)["verdicts"]
    assert (verdict["action"], verdict["rule"]) == ("preempt", "RANK")
    assert verdict["values"]["TARGET.Urgent"] == "true"


@pytest.mark.skipif(not NEVER_RUNS.exists(), reason="the field files are not here")
def test_a_request_for_8_terabytes_is_named_with_the_most_on_offer(pool):
    pool.kuntur("submit", shutil.copy(NEVER_RUNS, pool.work))
    why(pool, 1, "requirements")
    assert pool.kuntur("why", "1.0").stdout.splitlines()[0] == (
        "Job 1.0 is idle: it needs Memory >= 8388608 MiB (RequestMemory), "
        "and the most that any machine has is 4096 MiB."
    )
