"""The record of a pool's port and processes, which outlives the supervisor that writes it."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec

from kuntur_pool.disk import Stored, load, store

NATS = "nats"
READY = b"\n"
"""What a starting process writes to the pipe that it was given. Anything else is why it failed."""
_POLL_S = 0.01


class Process(msgspec.Struct, frozen=True):
    """One process, never mistaken for a later one that has the same pid."""

    pid: int
    birth: str | None
    """The machine's boot and the clock tick at which the process started."""

    @classmethod
    def of(cls, pid: int) -> Self:
        return cls(pid, _birth(pid))

    def is_alive(self) -> bool:
        return self.birth is not None and _birth(self.pid) == self.birth

    def signal(self, number: int) -> None:
        if self.is_alive():
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)


class Member(msgspec.Struct, frozen=True):
    service: str
    escaped_name: str
    process: Process
    started: float
    restarts: int = 0


class Roster(Stored, frozen=True):
    port: int = 0
    supervisor: Process | None = None
    members: tuple[Member, ...] = ()
    failure: str = ""
    """The service that ended the pool's last start, if one did."""

    @classmethod
    def read(cls, path: Path) -> Self:
        return load(path, cls, "end the pool's processes by hand and delete it") or cls()

    def write(self, path: Path) -> None:
        store(path, self, 0o644)

    def living(self) -> list[Member]:
        return [member for member in self.members if member.process.is_alive()]

    def server(self) -> Process | None:
        return next((member.process for member in self.living() if member.service == NATS), None)

    def is_up(self) -> bool:
        """A supervisor brings back a dead server, and a server works on without a supervisor."""
        return bool((self.supervisor and self.supervisor.is_alive()) or self.server())


def wait_until(condition: Callable[[], object], timeout_s: float) -> bool:
    """For what the kernel cannot wake us for, such as the end of another's child."""
    deadline = time.monotonic() + timeout_s
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_S)
    return True


def _birth(pid: int) -> str | None:
    try:
        stat = Path(f"/proc/{pid}/stat").read_bytes()
    except (FileNotFoundError, ProcessLookupError):
        return None
    # proc_pid_stat(5), from field 3 on: the program's name before it may hold any character.
    fields = stat.rpartition(b")")[2].split()
    state, threads, start_tick = fields[0], int(fields[17]), int(fields[19])
    # A process whose first thread has ended holds its files and ports until the last one has.
    if state in b"ZX" and threads <= 1:
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{start_tick}"
