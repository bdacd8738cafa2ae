"""Each policy with real processes, several to a pool."""

import os
import signal
import sys
import time

import psutil

from tests.services.jobs import COMPLETED, HELD, IDLE, REMOVED, kill, logged_types, script
from tests.waiting import eventually

SLOTS = "NUM_CPUS = 16\n"


def submit(pool, name, body, lines):
    """`lines` begin at line 2. The job notes each start in NAME.starts, and $n counts them."""
    starts = pool.work / f"{name}.starts"
    script(pool, name, f'echo "$$ $(date +%s)" >> {starts}; n=$(wc -l < {starts})\n{body}')
    return pool.submit(f"executable = {name}\n{lines}\nlog = {name}.log\nrequest_disk = 1MB\nqueue")


def starts(pool, name):
    """The process id and the time of each."""
    path = pool.work / f"{name}.starts"
    lines = path.read_text().splitlines() if path.exists() else []
    return [tuple(map(int, line.split())) for line in lines]


def has_stopped(pool, name):
    return not psutil.pid_exists(starts(pool, name)[-1][0])


def reaching(pool, cluster, status):
    def job():
        ads = pool.json("q", cluster) or pool.json("history", cluster)
        return ads[0]["JobStatus"] == status and ads[0]

    return eventually(job)


def test_rules_on_exit(make_pool):
    pool = make_pool(SLOTS)
    third = submit(pool, "third", "[ $n = 3 ]", "max_retries = 5")
    never = submit(pool, "never", "exit 1", "max_retries = 1")
    futile = submit(pool, "futile", "exit $n", "retry_until = 2\nmax_retries = 9")
    odd = submit(pool, "odd", "exit 3", "success_exit_code = 3")
    again = submit(pool, "again", "true", "on_exit_remove = NumJobStarts == 2")
    held = submit(pool, "held", "echo why; exit 4", "on_exit_hold = ExitCode == 4\noutput = out")
    freed = submit(
        pool, "freed", "true", "on_exit_hold = NumJobStarts < 3\nperiodic_release = true"
    )
    stays = submit(pool, "stays", "true", "leave_in_queue = true")
    noted = submit(
        pool,
        "noted",
        "[ $n = 2 ]",
        "job_machine_attrs = Name\njob_machine_attrs_history_length = 3\nmax_retries = 1\n"
        "requirements = MachineAttrName0 =?= undefined || NumJobStarts > 0",
    )

    pool.kuntur("wait", third, odd, again, freed, stays, noted, "--timeout", 60)
    for cluster, words in ((never, "with code 1"), (futile, "with code 2"), (held, "job.sub:2")):
        assert words in pool.kuntur("wait", cluster, "--timeout", 60, check=False).stderr
    runs = {"third": 3, "never": 2, "futile": 2, "odd": 1, "again": 2, "held": 1, "freed": 3}
    assert {name: len(starts(pool, name)) for name in runs} == runs
    twice = ["SUBMIT", "EXECUTE", "JOB_EVICTED", "EXECUTE", "JOB_TERMINATED"]
    assert logged_types(pool.work / "never.log") == twice
    assert (pool.work / "out").read_text() == "why\n"
    (job,) = pool.json("history", noted)
    assert (job["MachineAttrName0"], job["MachineAttrCpus0"]) == (job["LastRemoteHost"], 1)
    assert job["MachineAttrName1"].startswith("slot1_")
    assert "MachineAttrName2" not in job

    kill(pool, "schedd")
    assert [job["JobStatus"] for job in pool.json("q")] == [HELD, COMPLETED]
    why = pool.kuntur("why", f"{third}.0").stdout
    assert all(words in why for words in ("max_retries", "job.sub:2", "ExitCode = 1")), why
    pool.kuntur("edit", stays, "LeaveJobInQueue", "false")
    assert eventually(lambda: pool.json("history", stays))[0]["JobStatus"] == COMPLETED


SITE = """\
SYSTEM_PERIODIC_HOLD_NAMES = Red
SYSTEM_PERIODIC_HOLD_Red = Colour == "red" && NumJobStarts == 1 && NumHolds =?= undefined
SYSTEM_PERIODIC_HOLD_Red_SUBCODE = 9
SYSTEM_PERIODIC_RELEASE = HoldReasonSubCode == 9
SYSTEM_PERIODIC_VACATE = Colour == "red" && NumJobStarts == 2
SYSTEM_PERIODIC_REMOVE = Colour == "red" && NumJobStarts == 3
SYSTEM_PERIODIC_REMOVE_REASON = "enough"
"""


def test_rules_on_running_jobs(make_pool):
    pool = make_pool(SLOTS + SITE)
    late = "JobStatus == 2 && time() - EnteredCurrentStatus > 2"
    busy = submit(pool, "busy", "sleep 600", "periodic_hold = MemoryUsage > 0")
    gone = submit(pool, "gone", "sleep 600", f"periodic_remove = {late}")
    moved = submit(pool, "moved", "[ $n = 2 ] || sleep 600", f"periodic_vacate = {late}")
    long = submit(pool, "long", "sleep 600", "allowed_job_duration = 2")
    slow = submit(pool, "slow", "sleep 600", "allowed_execute_duration = 2")
    eat = f"{sys.executable} -c 'import time; b = b\"x\" * (200 << 20); time.sleep({{}})'"
    body = f"if [ $n = 1 ]; then {eat.format(600)}; else {eat.format(0)}; fi"
    big = submit(pool, "big", body, "retry_request_memory = 512\nrequest_memory = 128")
    red = submit(pool, "red", "sleep 600", '+Colour = "red"')

    for name, cluster, code in (("busy", busy, 3), ("long", long, 46), ("slow", slow, 47)):
        assert reaching(pool, cluster, HELD)["HoldReasonCode"] == code
        eventually(lambda name=name: has_stopped(pool, name))
    assert "job.sub:2" in reaching(pool, gone, REMOVED)["RemoveReason"]
    eventually(lambda: has_stopped(pool, "gone"))
    assert "periodic_vacate" in reaching(pool, moved, COMPLETED)["VacateReason"]
    assert reaching(pool, big, COMPLETED)["MemoryProvisioned"] == 512
    job = reaching(pool, red, REMOVED)
    assert (job["RemoveReason"], job["LastHoldReasonCode"]) == ("enough", 26)
    why = pool.kuntur("why", f"{red}.0").stdout
    assert all(f"50-test.conf:{line}" in why for line in (3, 5, 6, 7)), why


def test_deferral_and_a_jobs_own_lease(make_pool):
    pool = make_pool(SLOTS + "JOB_DEFAULT_LEASE_DURATION = 2")
    start, lease = int(time.time()) + 6, "job_lease_duration = 600"
    timed = submit(pool, "timed", "true", f"deferral_time = {start}\ndeferral_window = 60\n{lease}")
    missed = submit(pool, "missed", "true", "deferral_time = 1000")
    far = submit(pool, "far", "true", f"deferral_time = {start + 3600}\ndeferral_prep_time = 10")
    waiting = submit(pool, "waiting", "true", f"deferral_time = {start + 250}\n{lease}")
    yearly = submit(pool, "yearly", "true", f"cron_month = {(time.localtime()[1] + 5) % 12 + 1}")

    assert reaching(pool, missed, HELD)["HoldReasonCode"] == 20
    pool.kuntur("wait", timed, "--timeout", 60)
    assert starts(pool, "timed")[0][1] >= start
    assert reaching(pool, yearly, IDLE)["DeferralTime"] > start
    assert "LastMatchTime" not in reaching(pool, far, IDLE)
    assert "RemoteHost" in pool.json("q", waiting)[0]
    pool.kuntur("rm", waiting)
    eventually(lambda: pool.json("history", waiting))
    assert starts(pool, "waiting") == starts(pool, "missed") == []

    patient = submit(
        pool,
        "patient",
        "sleep 5; touch $0.done",
        f"{lease}\nshould_transfer_files = NO",
    )
    eventually(lambda: starts(pool, "patient"))
    os.kill(schedd := pool.pid("schedd"), signal.SIGSTOP)
    try:
        eventually((pool.work / "patient.done").exists)
    finally:
        os.kill(schedd, signal.SIGCONT)
    pool.kuntur("wait", patient, "--timeout", 60)
    assert len(starts(pool, "patient")) == 1
