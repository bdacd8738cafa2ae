"""Small programs for jobs to run, and ways to look at what became of them."""

import os
import signal

import htcondor2

from tests.waiting import eventually

IDLE, RUNNING, REMOVED, COMPLETED, HELD = range(1, 6)


def script(pool, name, body, interpreter="/bin/sh"):
    path = pool.work / name
    path.write_text(f"#!{interpreter}\n{body}\n")
    path.chmod(0o755)
    return path


def gated(pool, settings="", count=1):
    """Submits jobs that note each start in `starts`, then run until a file `go` exists."""
    script(pool, "gated", 'echo "$1" >> starts; until [ -e go ]; do sleep 0.05; done')
    return pool.submit(
        "executable = gated\narguments = $(Cluster).$(Process)\nshould_transfer_files = NO\n"
        f"request_disk = 1MB\n{settings}\nqueue {count}\n"
    )


def starts(pool):
    path = pool.work / "starts"
    return path.read_text().split() if path.exists() else []


def open_gate(pool):
    (pool.work / "go").touch()


def kill(pool, service):
    """Returns when the supervisor has started it again."""
    pid = pool.pid(service)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: pool.pid(service) != pid)


def logged(path):
    """The user log, as HTCondor reads it."""
    return list(htcondor2.JobEventLog(str(path)).events(0))


def logged_types(path):
    """Without those that depend on what the job has used and moved."""
    names = (event.type.name for event in logged(path))
    return [name for name in names if name not in ("IMAGE_SIZE", "FILE_TRANSFER")]
