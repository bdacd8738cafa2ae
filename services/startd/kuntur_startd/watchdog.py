"""The program that kills a startd's jobs when their lease ends or the startd dies.

It reads lines of `mark deadline` and is small enough to depend on nothing else.
"""

import contextlib
import os
import select
import sys
from pathlib import Path

from kuntur_bus.clock import monotonic
from kuntur_pool.trees import remove_tree
from kuntur_startd.processes import Family

_RETRY_S = 0.1
_MAX_SLEEP_S = 5
"""Leases go on while the machine is suspended, and the timeout of `select` does not."""


def clean_up(execute: Path, mark: str) -> list[OSError]:
    """Kills a family, waits until it is gone, and removes its scratch directories."""
    Family(mark).kill_and_wait()
    errors = []
    for directory in execute.glob(f"{mark}*"):
        try:
            remove_tree(bytes(directory))
        except OSError as error:
            errors.append(error)
    return errors


def watch(orders: int) -> None:
    """Returns at the end of the file."""
    leases: dict[str, tuple[float, Family]] = {}
    unread = b""
    while True:
        soonest = min((deadline for deadline, _ in leases.values()), default=None)
        wait_s = None if soonest is None else min(max(soonest - monotonic(), 0), _MAX_SLEEP_S)
        if select.select([orders], [], [], wait_s)[0]:
            if not (data := os.read(orders, 65536)):
                return
            *lines, unread = (unread + data).split(b"\n")
            for mark, seconds in (line.decode().split() for line in lines):
                leases[mark] = float(seconds), Family(mark)
            continue
        for mark, (deadline, family) in list(leases.items()):
            if deadline <= monotonic():
                del leases[mark]
                if family.kill():
                    leases[mark] = monotonic() + _RETRY_S, family


if __name__ == "__main__":
    watch(sys.stdin.fileno())
    with contextlib.suppress(OSError):  # the next startd may be removing the same directories
        clean_up(Path(sys.argv[1]), sys.argv[2])
