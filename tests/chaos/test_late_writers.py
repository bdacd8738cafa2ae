"""Neither a replaced schedd nor its deputy writes events that the successor has written."""

import contextlib
import fcntl

import psutil

from kuntur_pool.roster import Process
from tests.chaos.faults import frozen
from tests.services.jobs import kill, logged_types
from tests.waiting import eventually


def with_a_held_job(pool, log):
    """Returns the schedd and its deputy."""
    pool.submit(f"executable = /bin/true\nhold = true\nlog = {log}\nqueue")
    eventually(log.read_text)
    (deputy,) = psutil.Process(schedd := pool.pid("schedd")).children()
    return Process.of(schedd), Process.of(deputy.pid)


def test_a_frozen_deputy_dies_with_its_schedd_and_writes_no_event_again(make_pool):
    pool = make_pool("DAEMON_LIST = SCHEDD\n")
    log = pool.work / "log"
    _, deputy = with_a_held_job(pool, log)
    with log.open() as reader:
        fcntl.flock(reader, fcntl.LOCK_EX)  # The deputy waits for this, about to write.
        pool.spawn("rm", 1)
        eventually(
            lambda: str(log) in [file.path for file in psutil.Process(deputy.pid).open_files()]
        )
        with frozen(deputy):
            fcntl.flock(reader, fcntl.LOCK_UN)
            kill(pool, "schedd")
            eventually(lambda: not deputy.is_alive(), 10)
    eventually(lambda: "JOB_ABORTED" in logged_types(log))
    assert logged_types(log) == ["SUBMIT", "JOB_ABORTED"]


def test_a_schedd_that_thaws_after_its_successor_writes_no_event_again(make_pool):
    pool = make_pool("DAEMON_LIST = SCHEDD\nSEAT_TIMEOUT = 3\n")
    log = pool.work / "log"
    schedd, deputy = with_a_held_job(pool, log)
    with contextlib.ExitStack() as thawing:
        with frozen(deputy):
            pool.kuntur("release", 1)
            eventually(lambda: "has not returned" in pool.kuntur("why", "1.0").stdout)
            pool.kuntur("rm", 1)
            pool.kuntur("wait", 1, check=False)  # The removal's event is now next, and urgent.
            thawing.enter_context(frozen(schedd))
        eventually(lambda: "JOB_RELEASED" in logged_types(log))
        pool.spawn("serve", "schedd")
        eventually(lambda: "JOB_ABORTED" in logged_types(log), 60)
    eventually(lambda: not schedd.is_alive() and not deputy.is_alive())
    assert logged_types(log) == ["SUBMIT", "JOB_RELEASED", "JOB_ABORTED"]
