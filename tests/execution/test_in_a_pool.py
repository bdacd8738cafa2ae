"""Jobs from `kuntur submit` to their files, history and user log, in a whole pool."""

import errno
import os
import random
import signal
import sys

import htcondor2
import psutil
import pytest

from tests.execution.rig import TRANSFER, helpers, is_alive, pids_in, tree, write
from tests.services.jobs import logged_types
from tests.waiting import eventually

# The first run notes its processes and sleeps. A later one notes which of them are still there.
SLEEPS_ONCE = """
if [ -e pids ]; then
    for pid in $(cat pids); do grep -l '^State:.[^Z]' /proc/$pid/status; done > overlap
    exit 0
fi
(setsid env -i sh -c 'echo $$ >> pids; exec sleep 600' &)
echo $$ >> pids
exec sleep 600
"""


def submit(pool, body, text=""):
    write(pool.work, {"job.sh": f"#!/bin/sh\n{body}\n"})
    (pool.work / "job.sh").chmod(0o755)
    return pool.submit(f"executable = job.sh\nlog = job.log\n{text}\nqueue\n")


def finish(pool, cluster):
    pool.kuntur("wait", cluster, "--timeout", 60, check=False)
    [ad] = pool.json("history", cluster)
    return ad


def logged(pool):
    with htcondor2.JobEventLog(str(pool.work / "job.log")) as log:
        return list(log.events(stop_after=0))


def scratches(pool):
    return list((pool.directory.path / "execute").glob("*/*"))


def test_files_go_there_and_back(pool):
    write(pool.work, {"in": "b\na\n", "data/x": "x"})
    text = """
        input = in
        output = logs/out
        transfer_input_files = data
        transfer_output_remaps = "y = results/$(Cluster).y"
    """
    (pool.work / "logs").mkdir()
    ad = finish(pool, cluster := submit(pool, "sort; cp data/x y", TRANSFER + text))
    assert tree(pool.work / "logs") == {"out": "a\nb\n"}
    assert tree(pool.work / "results") == {f"{cluster}.y": "x"}
    assert (ad["ExitCode"], logged(pool)[-1]["SentBytes"]) == (0, 5)
    assert logged_types(pool.work / "job.log") == ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]
    assert list(pool.work.rglob(".*")) == scratches(pool) == []


def test_exit_code_signal_and_usage_reach_history_and_the_log(pool):
    ad = finish(pool, submit(pool, f"{sys.executable} -c \"b'x' * (100 << 20)\"; exit 3"))
    assert (ad["ExitBySignal"], ad["ExitCode"], logged(pool)[-1]["ReturnValue"]) == (False, 3, 3)
    assert 100 <= logged(pool)[-1]["MemoryUsage"] < 150
    assert ad["ResidentSetSize"] >= 100 * 1024
    assert ad["RemoteUserCpu"] + ad["RemoteSysCpu"] > 0

    ad = finish(pool, submit(pool, "kill -USR1 $$"))
    assert (ad["ExitBySignal"], ad["ExitSignal"]) == (True, signal.SIGUSR1)
    assert logged(pool)[-1]["TerminatedBySignal"] == signal.SIGUSR1


def test_missing_output_holds_the_job_until_it_is_mended(pool):
    text = f"{TRANSFER}error = err\ntransfer_output_files = result"
    cluster = submit(pool, "echo no result >&2", text)
    assert pool.kuntur("wait", cluster, check=False).returncode == 1
    [ad] = pool.json("q", cluster)
    assert (ad["JobStatus"], ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (5, 12, errno.ENOENT)
    assert logged(pool)[-1]["HoldReason"] == ad["HoldReason"]
    assert "'result' on the execute machine" in ad["HoldReason"]
    assert (pool.work / "err").read_text() == "no result\n"

    write(pool.work, {"job.sh": "#!/bin/sh\necho 1 > result\n"})
    pool.kuntur("release", cluster)
    assert finish(pool, cluster)["ExitCode"] == 0
    assert (pool.work / "result").read_text() == "1\n"


def test_output_that_cannot_take_its_place_holds_the_job(pool):
    (pool.work / "result").mkdir()
    cluster = submit(pool, "echo 1 > result", TRANSFER)
    assert pool.kuntur("wait", cluster, check=False).returncode == 1
    [ad] = pool.json("q", cluster)
    assert (ad["JobStatus"], ad["HoldReasonCode"], ad["HoldReasonSubCode"]) == (5, 12, errno.EISDIR)


def test_removed_job_leaves_nothing(pool):
    cluster = submit(pool, SLEEPS_ONCE)
    pids = pids_in(pool.work / "pids", 2)
    pool.kuntur("rm", cluster)
    eventually(lambda: logged(pool)[-1].type.name == "JOB_ABORTED")
    assert not any(map(is_alive, pids))
    assert scratches(pool) == []


def test_transfer_survives_the_death_of_the_schedd(pool):
    data = random.Random(1).randbytes(20 << 20)
    (pool.work / "big").write_bytes(data)
    schedd = pool.pid("schedd")
    cluster = submit(pool, "cp big copy", f"{TRANSFER}transfer_input_files = big")
    eventually(lambda: list(pool.work.glob("copy")) or list(pool.work.glob(".kuntur-*")))
    os.kill(schedd, signal.SIGKILL)
    assert finish(pool, cluster)["NumJobStarts"] == 1
    assert (pool.work / "copy").read_bytes() == data
    assert logged_types(pool.work / "job.log") == ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]
    assert list(pool.work.glob(".*")) == []


@pytest.mark.parametrize("with_watchdog", [False, True])
def test_jobs_die_with_their_startd_and_run_again(pool, with_watchdog):
    cluster = submit(pool, SLEEPS_ONCE)
    pids_in(pool.work / "pids", 2)
    startd = psutil.Process(pool.pid("startd"))
    [watchdog] = helpers("kuntur_startd.watchdog", startd)
    startd.suspend()
    if with_watchdog:
        watchdog.kill()
    startd.kill()
    assert finish(pool, cluster)["NumJobStarts"] == 2
    assert (pool.work / "overlap").read_text() == ""
    assert scratches(pool) == []


def test_jobs_of_a_frozen_startd_die_when_the_lease_ends(make_pool):
    pool = make_pool("JOB_DEFAULT_LEASE_DURATION = 3\n")
    cluster = submit(pool, SLEEPS_ONCE)
    pids = pids_in(pool.work / "pids", 2)
    startd = psutil.Process(pool.pid("startd"))
    startd.suspend()
    try:
        eventually(lambda: pool.json("q", cluster)[0]["JobStatus"] == 1, timeout_s=90)
        assert not any(map(is_alive, pids))
    finally:
        startd.resume()
    assert finish(pool, cluster)["ExitCode"] == 0
    assert [event.type.name for event in logged(pool)].count("JOB_TERMINATED") == 1


def test_hold_and_removal_send_the_signals_that_the_job_has_chosen(pool):
    traps = "".join(f"trap 'echo {name} >> heard; exit' {name}\n" for name in ("HUP", "USR1"))
    body = f"{traps}echo $$ >> pids; sleep 600 & wait"
    cluster = submit(pool, body, "hold_kill_sig = SIGHUP\nremove_kill_sig = SIGUSR1")
    pids_in(pool.work / "pids")
    pool.kuntur("hold", cluster)
    pool.kuntur("release", cluster)
    pids_in(pool.work / "pids", 2)
    pool.kuntur("rm", cluster)
    eventually(lambda: (pool.work / "heard").read_text() == "HUP\nUSR1\n")
    assert {slot["ProcessTracking"] for slot in pool.json("status")} < {"cgroup", "tracing"}
