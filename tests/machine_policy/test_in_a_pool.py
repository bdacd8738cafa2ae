"""Each policy, with real processes. A job's `+Case` picks the rule that applies to it."""

import os
import re
import signal
import sys

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_config import load_config
from kuntur_pool.reloading import require_admin
from kuntur_proto.subjects import Principal, Role
from tests.pool_fixture import ROOT
from tests.services.jobs import HELD, IDLE, logged, logged_types, script
from tests.waiting import eventually

SUSPENDED = 7
WIDE = "NUM_CPUS = 16\n"
UNTIL_GO = "until [ -e $HERE/go ]; do sleep 0.1; done"
POLITE = f"trap 'touch $HERE/term.$CASE; exit' TERM; touch $HERE/up.$CASE; {UNTIL_GO}"
STUBBORN = POLITE.replace("; exit'", "'")
HOG = f"{sys.executable} -c 'import time; held = b\"x\" * (200 << 20); time.sleep(600)'"


def submit(pool, case, body, settings=""):
    script(pool, case, f"HERE={pool.work} CASE={case}; {body}")
    return pool.submit(
        f'executable = {case}\n+Case = "{case}"\nlog = {case}.log\nrequest_disk = 1MB\n'
        f"request_memory = 128\nshould_transfer_files = YES\n{settings}\nqueue\n"
    )


def job_with(pool, cluster, **wanted):
    def found():
        return [job for job in pool.json("q", cluster) if wanted.items() <= job.items()]

    return eventually(found, 60)[0]


def reconfigure(pool, text):
    (pool.directory.config_folder / "90-later.conf").write_text(text)
    pool.kuntur("config", "reload")


def whole_slot(pool):
    return pool.json("status", "--constraint", "PartitionableSlot")[0]


def test_the_templates_hold_and_the_slots_memory_is_a_limit(make_pool):
    page = (ROOT / "docs/machine-policy.md").read_text()
    pool = make_pool(
        WIDE
        + re.search(r"```text\n(.*?)```", page, re.DOTALL)[1]
        + "use POLICY : HOLD_IF_CPUS_EXCEEDED\nuse POLICY : HOLD_IF_MEMORY_EXCEEDED\n"
        # A busy test machine may not have two cores to spare.
        + 'CPU_EXCEEDED = (Case == "cpu" && CpusUsage > 0.02)\n'
        + 'MEMORY_EXCEEDED = (Case == "memory" && MemoryUsage > 50)\n'
        + "MAX_JOB_RUNTIME = (Limit ?: 9000)\n"
    )
    cases = {
        "cpu": ("while :; do :; done", "", 21, 101),
        "memory": (HOG, "request_memory = 512", 21, 102),
        "time": (UNTIL_GO, "+Limit = 2", 21, 103),
        "disk": (f"head -c 3000000 /dev/urandom > big; {UNTIL_GO}", "", 21, 104),
        "hog": (HOG, "", 34, 102),
    }
    clusters = {case: submit(pool, case, *cases[case][:2]) for case in cases}
    innocent = submit(pool, "innocent", UNTIL_GO)
    for case, (_, _, code, subcode) in cases.items():
        job = job_with(pool, clusters[case], JobStatus=HELD)
        assert (job["HoldReasonCode"], job["HoldReasonSubCode"]) == (code, subcode), case
    assert re.search(r"used \d+ MiB .* 128 MiB", job["HoldReason"])
    advice = pool.json("why", clusters["hog"])["advice"][0]
    assert advice.endswith(
        f"kuntur edit 5.0 RequestMemory {2 * -(-job['ResidentSetSize'] // 1024)}"
    )
    (pool.work / "go").touch()
    pool.kuntur("wait", innocent)
    assert pool.kuntur("why", innocent).stdout.startswith(
        f"Job {innocent}.0 has finished: it exited with code 0.\n"
    )


def test_suspending_preempting_retiring_vacating_and_killing(make_pool):
    pool = make_pool(
        WIDE
        + 'WANT_SUSPEND = Case == "paused"\nSUSPEND = True\nCONTINUE = False\n'
        + 'START = NumJobStarts == 0\nRANK = 7 * (Case == "retired")\n'
        + 'MaxJobRetirementTime = ifThenElse(Case == "retired", 9000, 0)\n'
        + 'WANT_VACATE = Case != "abrupt"\nKILL = Case == "killed" && $(ActivityTimer) > 1\n'
    )
    cases = {"paused": UNTIL_GO, "retired": POLITE, "polite": POLITE}
    cases |= dict.fromkeys(("abrupt", "killed", "timed"), STUBBORN)
    clusters = {
        case: submit(pool, case, body, "job_max_vacate_time = 2" * (case == "timed"))
        for case, body in cases.items()
    }
    eventually(lambda: len(list(pool.work.glob("up.*"))) == 5)
    reconfigure(pool, 'PREEMPT = Case != "paused"\n')
    for case in ("polite", "abrupt", "killed", "timed"):
        job = job_with(pool, clusters[case], JobStatus=IDLE, NumJobStarts=1)
        assert job["VacateReason"].startswith("the PREEMPT rule of slot1_")
        assert case == "abrupt" or (pool.work / f"term.{case}").exists()
    (verdict,) = pool.json("why", clusters["polite"])["verdicts"]
    assert (verdict["rule"], verdict["values"]) == ("PREEMPT", {"TARGET.Case": '"polite"'})
    assert verdict["place"].endswith("90-later.conf:1")
    (retiring,) = pool.json("status", "--constraint", 'Activity == "Retiring"')
    assert (retiring["JobId"], retiring["CurrentRank"]) == (f"{clusters['retired']}.0", 7)

    paused = clusters["paused"]
    assert job_with(pool, paused, JobStatus=SUSPENDED)["LastSuspensionTime"] > 0
    (pool.work / "go").touch()
    pool.kuntur("wait", clusters["retired"])
    os.kill(pool.pid("schedd"), signal.SIGKILL)
    assert "suspended" in pool.kuntur("q", paused).stdout
    assert "because its SUSPEND rule was true" in pool.json("why", paused)["summary"]
    reconfigure(pool, "SUSPEND = False\nCONTINUE = True\nIS_OWNER = True\n")
    pool.kuntur("wait", paused)
    (job,) = pool.json("history", paused)
    assert (job["TotalSuspensions"], job["LastSuspensionTime"]) == (1, 0)
    assert job["CumulativeSuspensionTime"] >= 2
    turns = ["JOB_SUSPENDED", "JOB_UNSUSPENDED"]
    assert logged_types(pool.work / "paused.log") == ["SUBMIT", "EXECUTE", *turns, "JOB_TERMINATED"]
    assert [v["action"] for v in pool.json("why", paused)["verdicts"]] == ["suspend", "continue"]
    eventually(lambda: "job.unsuspended" in pool.kuntur("events", "--job", paused).stdout)
    assert "job.suspended" in pool.kuntur("events", "--type", "suspended").stdout
    eventually(lambda: whole_slot(pool)["State"] == "Owner")


def test_vacating_draining_and_stopping(make_pool):
    pool = make_pool("MaxJobRetirementTime = 9000\nSHUTDOWN_GRACEFUL_TIMEOUT = 2\n")
    up, term = pool.work / "up.job", pool.work / "term.job"

    def restarted(starts):
        job = job_with(pool, cluster, NumJobStarts=starts)
        eventually(up.exists)
        up.unlink()
        return job

    cluster = submit(pool, "job", POLITE)
    owner = restarted(1)["Owner"]
    assert pool.kuntur("vacate", owner, "--reason", "move").stdout == "1 job vacated.\n"
    assert restarted(2)["VacateReason"] == f"move (by user {owner})"
    term.unlink()

    name = whole_slot(pool)["Name"].partition("@")[2]
    assert "no startd named 'nowhere'" in pool.kuntur("drain", "nowhere", check=False).stderr
    assert "is not being drained" in pool.kuntur("drain", name, "--cancel", check=False).stderr
    assert "1 job will leave within 2:" in pool.kuntur("drain", name, "--reason", "disk").stdout
    assert pool.json("why", cluster)["summary"].endswith(f"retiring: {owner} drained {name}: disk.")
    assert pool.kuntur("drain", name, "--cancel").stdout == f"{name} takes jobs again.\n"
    assert not term.exists()

    pool.kuntur("drain", name, "--quick")
    assert job_with(pool, cluster, JobStatus=IDLE)["VacateReason"] == f"{owner} drained {name}"
    term.unlink()
    eventually(lambda: [whole_slot(pool)[a] for a in ("State", "Activity")] == ["Drained", "Idle"])
    assert "is not running" in pool.kuntur("vacate", f"{cluster}.0", check=False).stderr
    pool.kuntur("drain", name, "--cancel")
    restarted(3)
    pool.kuntur("drain", name, "--fast", "--resume")
    restarted(4)

    submit(pool, "slow", STUBBORN)
    eventually((pool.work / "up.slow").exists)
    pool.kuntur("down")
    assert (pool.work / "term.slow").exists()
    evicted = logged(pool.work / "slow.log")[-1]
    assert (evicted.type.name, evicted["Reason"]) == ("JOB_EVICTED", "the startd was stopped")


def test_why_for_failed_removed_and_unknown_jobs(pool):
    failed = submit(pool, "failed", "kill -TERM $$", "error = failed.err")
    removed = submit(pool, "removed", "true", "hold = true")
    pool.kuntur("rm", removed, "--reason", "a mistake")
    pool.kuntur("wait", failed, check=False)
    why = pool.json("why", failed)
    assert why["summary"] == "Job 1.0 has finished: it was killed by signal 15 (SIGTERM)."
    assert why["advice"] == [f"Its standard error is in {pool.work}/failed.err."]
    why = pool.json("why", f"{removed}.0")
    assert why["summary"].startswith("Job 2.0 was removed: a mistake")
    assert "Until then it was held: submitted on hold at user's request." in why["evidence"]
    unknown = pool.kuntur("why", "9.9", check=False)
    assert (unknown.returncode, unknown.stdout) == (1, "")
    assert "there is no job 9.9" in unknown.stderr

    running = submit(pool, "running", POLITE)
    eventually((pool.work / "up.running").exists)
    startd = pool.pid("startd")
    os.kill(startd, signal.SIGSTOP)
    try:
        assert pool.json("why", running)["evidence"][0].startswith("The machine does not answer.")
    finally:
        os.kill(startd, signal.SIGCONT)


def test_only_admins_are_admins():
    config = load_config(None, environ={"_CONDOR_QUEUE_SUPER_USERS": "ann"})
    require_admin(Principal(Role.USER, "ann"), config)
    with pytest.raises(RefusedError, match="bob has no admin's ticket and is not in QUEUE_SUPER"):
        require_admin(Principal(Role.USER, "bob"), config)
