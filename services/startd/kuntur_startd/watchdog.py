"""The program that kills a startd's jobs when their lease ends or the startd dies.

It reads lines of `mark deadline`, and of the executors' sweepers as a JSON list. It is small enough
to depend on nothing else.
"""

import base64
import contextlib
import hashlib
import json
import os
import select
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from kuntur_bus.clock import monotonic
from kuntur_pool.trees import remove_tree
from kuntur_startd.cgroups import Cgroup
from kuntur_startd.processes import Family, pauses

SPARE_EXECUTE = Path("/var/lib/kuntur/execute")
"""For accounts that cannot enter the default EXECUTE, as when the pool is in root's home."""

_RETRY_S = 0.1
_MAX_SLEEP_S = 5
"""Leases go on while the machine is suspended, and the timeout of `select` does not."""

_SWEEP_S = 60
_HASTY_SWEEP_S = 2
"""An engine that hangs must not keep another schedd's jobs alive beyond their lease."""


def labelled(label: Path) -> Path:
    """The directory of scratches that an empty one, which is named with their mark, stands for.

    A mark would make TMPDIR too long: the path of a socket is limited to 107 bytes.
    """
    digest = hashlib.sha256(os.fsencode(label.name)).digest()
    return label.with_name(base64.b32encode(digest[:5]).decode().lower())


@dataclass(slots=True)
class Grounds:
    """The places where jobs leave something. All that is theirs bears their mark."""

    execute: Path
    cgroup: Cgroup | None
    sweepers: Sequence[Sequence[str]] = ()
    """Commands that remove the containers of the mark that is appended to them."""

    def kill(self, family: Family) -> bool:
        """One round. Returns whether there was anything to kill."""
        return any([family.kill(), *(group.kill() for group in self._groups(family.mark))])

    def sweep(self, mark: str, timeout_s: float = _SWEEP_S) -> list[Exception]:
        errors: list[Exception] = []
        for sweeper in self.sweepers:
            try:
                subprocess.run(
                    [*sweeper, mark],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.DEVNULL,
                    timeout=timeout_s,
                    check=True,
                )
            except (OSError, subprocess.SubprocessError) as error:
                errors.append(error)
        return errors

    def clean_up(self, mark: str) -> list[Exception]:
        """Kills a family, waits until it is gone, and removes its containers, groups and files."""
        self._kill_and_wait(family := Family(mark))
        errors = self.sweep(mark)
        if self.sweepers:  # an engine may have been about to start a container
            self._kill_and_wait(family)
        for group in self._groups(mark):
            try:
                group.remove()
            except OSError as error:
                errors.append(error)
        for label in {*self.execute.glob(f"{mark}*"), *SPARE_EXECUTE.glob(f"{mark}*")}:
            try:
                remove_tree(bytes(labelled(label)))
                remove_tree(bytes(label))
            except OSError as error:
                errors.append(error)
        return errors

    def _kill_and_wait(self, family: Family) -> None:
        for pause_s in pauses():
            if not self.kill(family):
                return
            time.sleep(pause_s)

    def _groups(self, mark: str) -> list[Cgroup]:
        return self.cgroup.marked(mark) if self.cgroup else []


def watch(orders: int, grounds: Grounds) -> None:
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
            for line in lines:
                if line.startswith(b"["):
                    grounds.sweepers = json.loads(line)
                else:
                    mark, seconds = line.decode().split()
                    leases[mark] = float(seconds), Family(mark)
            continue
        ended = [family for deadline, family in leases.values() if deadline <= monotonic()]
        for family in ended:
            del leases[family.mark]
        for family in [family for family in ended if grounds.kill(family)]:
            grounds.sweep(family.mark, _HASTY_SWEEP_S)
            leases[family.mark] = monotonic() + _RETRY_S, family


def _main(execute: str, cgroup: str, boot_mark: str) -> None:
    grounds = Grounds(Path(execute), Cgroup(cgroup) if cgroup else None)
    watch(sys.stdin.fileno(), grounds)
    with contextlib.suppress(OSError):  # the next startd may be removing the same directories
        grounds.clean_up(boot_mark)


if __name__ == "__main__":
    _main(*sys.argv[1:])
