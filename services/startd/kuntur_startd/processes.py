"""Finding the processes of a run, a deputy, a schedd or a startd, and killing them.

Deputies and jobs inherit a mark in their environment: `home.boot.schedd.deputy.run.`, as far as it
applies. Each prefix of it names a family.
"""

import contextlib
import ctypes
import os
import re
import signal
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

MARK = "_KUNTUR_RUN"
TICK_S = 1 / os.sysconf("SC_CLK_TCK")

_LIBC = ctypes.CDLL(None)
_MAX_LISTINGS = 5
_READ_BYTES = 16384
_MARK_ENTRY = f"\0{MARK}=".encode()
_PAGE_KIB = os.sysconf("SC_PAGE_SIZE") // 1024


class Process(NamedTuple):
    pid: int
    parent: int
    session: int
    born_s: float
    """On `kuntur_bus.clock.monotonic`, rounded down to a tick."""
    dead: bool
    user_cpu_s: float
    """With the children that it has waited for."""
    system_cpu_s: float
    memory_kib: int


def read_process(pid: int) -> Process | None:
    fields = read_file(f"/proc/{pid}/stat").rpartition(b") ")[2].split()
    if not fields:
        return None
    user, system, children_user, children_system = map(int, fields[11:15])
    return Process(
        pid,
        parent=int(fields[1]),
        session=int(fields[3]),
        born_s=int(fields[19]) * TICK_S,
        dead=fields[0] in b"ZX" and int(fields[17]) <= 1,  # threads may outlive the first one
        user_cpu_s=(user + children_user) * TICK_S,
        system_cpu_s=(system + children_system) * TICK_S,
        memory_kib=int(fields[21]) * _PAGE_KIB,
    )


def proportional_kib(process: Process) -> int:
    """Its resident size, with each page divided among those who share it."""
    found = re.search(rb"\nPss:\s*(\d+)", read_file(f"/proc/{process.pid}/smaps_rollup"))
    if found:
        return int(found[1])
    again = read_process(process.pid)  # it has ended, or forbids the look
    return again.memory_kib if again else 0


def all_pids() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()}


def descendants(*pids: int) -> set[int]:
    """May miss one whose sibling is just ending, or list all if the kernel does not keep track."""
    if not os.path.exists("/proc/thread-self/children"):
        return all_pids()
    found = list(pids)
    for parent in found:
        with contextlib.suppress(OSError):
            for thread in os.listdir(f"/proc/{parent}/task"):
                found += map(int, read_file(f"/proc/{parent}/task/{thread}/children").split())
    return set(found)


def read_file(path: str) -> bytes:
    """One of the kernel's. Empty if it is gone."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            content = b""
            while more := os.read(descriptor, _READ_BYTES):
                content += more
            return content
        finally:
            os.close(descriptor)
    except OSError:
        return b""


def _environment(pid: int) -> bytes:
    """Root in a container lacks CAP_SYS_PTRACE, and can read this only in the owner's guise."""
    path = f"/proc/{pid}/environ"
    if (environment := read_file(path)) or os.geteuid():
        return environment
    try:
        owner = os.stat(path)
    except OSError:
        return b""
    # Unlike seteuid, these affect the calling thread alone.
    own_gid, own_uid = _LIBC.setfsgid(owner.st_gid), _LIBC.setfsuid(owner.st_uid)
    try:
        return read_file(path)
    finally:
        _LIBC.setfsuid(own_uid)
        _LIBC.setfsgid(own_gid)


class Census:
    """The machine's living processes at one moment, but for this one."""

    def __init__(self, listing: Callable[[], set[int]] = all_pids) -> None:
        self.by_pid: dict[int, Process] = {}
        self.by_parent: dict[int, list[Process]] = defaultdict(list)
        self.by_session: dict[int, list[Process]] = defaultdict(list)
        self.by_mark: dict[str, list[Process]] = defaultdict(list)
        seen = {os.getpid()}
        # A daemon may fork and exit between the listing and its turn, so we list again.
        for _ in range(_MAX_LISTINGS):
            if not (new := listing() - seen):
                break
            seen |= new
            for process in map(read_process, new):
                if process and not process.dead:
                    self._add(process)

    def _add(self, process: Process) -> None:
        self.by_pid[process.pid] = process
        self.by_parent[process.parent].append(process)
        self.by_session[process.session].append(process)
        if process.session:  # threads of the kernel have none
            entries = (b"\0" + _environment(process.pid)).partition(_MARK_ENTRY)[2]
            if mark := entries.partition(b"\0")[0]:
                self.by_mark[mark.decode(errors="replace")].append(process)


class Family:
    """Marked processes, their descendants, their sessions, and whatever was one of these before."""

    def __init__(self, mark: str) -> None:
        self.mark = mark
        self._members: dict[int, float] = {}
        """When each was born, which tells it from a later process with the same pid."""
        self._sessions: set[int] = set()

    def add_session(self, session: int) -> None:
        self._sessions.add(session)

    def knows(self, process: Process) -> bool:
        return process.session in self._sessions or self._members.get(process.pid) == process.born_s

    def find(self, census: Census, also: Iterable[Process] = ()) -> list[Process]:
        pending = [*also]
        for mark, marked in census.by_mark.items():
            if mark.startswith(self.mark):
                pending += marked
        for pid, born_s in self._members.items():
            if (process := census.by_pid.get(pid)) and process.born_s == born_s:
                pending.append(process)
        # The number of a session that has emptied may be given to a stranger.
        self._sessions &= census.by_session.keys()
        for session in self._sessions:
            pending += census.by_session[session]
        found: dict[int, Process] = {}
        while pending:
            process = pending.pop()
            if process.pid in found:
                continue
            found[process.pid] = process
            pending += census.by_parent.get(process.pid, ())
            if process.session not in self._sessions and _founded_by_family(process, census):
                self._sessions.add(process.session)
                pending += census.by_session[process.session]
        self._members = {pid: process.born_s for pid, process in found.items()}
        return list(found.values())

    def kill(self) -> bool:
        """One round. Returns whether there was anything to kill."""
        return kill(self.find(Census()))


def _founded_by_family(member: Process, census: Census) -> bool:
    """A session that a living stranger leads is not ours, even if one of ours is in it."""
    if member.session in (0, os.getsid(0)):
        return False
    return member.session == member.pid or member.session not in census.by_pid


def kill(processes: list[Process]) -> bool:
    """Stops them all first, so that none sees another die and reports it as the job's own end."""
    signal_all(processes, signal.SIGSTOP)
    signal_all(processes, signal.SIGKILL)
    return bool(processes)


def signal_all(processes: list[Process], number: int) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)


def pauses() -> Iterator[float]:
    """Between rounds of killing. A process that is stuck in the kernel may take hours to go."""
    pause_s = 0.002
    while True:
        yield pause_s
        pause_s = min(2 * pause_s, 1.0)
