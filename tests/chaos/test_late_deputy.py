"""What a dead schedd has asked of its deputy must not be done after its successor has done it."""

import fcntl

import psutil

from kuntur_pool.roster import Process
from tests.chaos.faults import frozen
from tests.services.jobs import kill, logged_types
from tests.waiting import eventually


def test_a_frozen_deputy_dies_with_its_schedd_and_writes_no_event_again(make_pool):
    pool = make_pool("DAEMON_LIST = SCHEDD\n")
    log = pool.work / "log"
    pool.submit("executable = /bin/true\nhold = true\nlog = log\nqueue")
    eventually(log.read_text)
    (child,) = psutil.Process(pool.pid("schedd")).children()
    deputy = Process.of(child.pid)
    with log.open() as reader:
        fcntl.flock(reader, fcntl.LOCK_EX)  # The deputy waits for this, about to write.
        pool.spawn("rm", 1)
        eventually(lambda: str(log) in [file.path for file in child.open_files()])
        with frozen(deputy):
            fcntl.flock(reader, fcntl.LOCK_UN)
            kill(pool, "schedd")
            eventually(lambda: not deputy.is_alive(), 10)
    eventually(lambda: "JOB_ABORTED" in logged_types(log))
    assert logged_types(log) == ["SUBMIT", "JOB_ABORTED"]
