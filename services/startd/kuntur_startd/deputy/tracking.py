"""The two ways to know which processes are a run's: by tracing them, or by a cgroup."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator

from kuntur_startd.cgroups import DEPUTY_LEAF, Cgroup
from kuntur_startd.deputy.calls import CGROUP, Limits
from kuntur_startd.deputy.metering import CpuTime
from kuntur_startd.processes import (
    Census,
    Family,
    Process,
    descendants,
    read_file,
    read_process,
    signal_all,
)

_MAX_STOP_ROUNDS = 20

starting = threading.Lock()
"""Held to start any process, since it is born into the cgroup that the deputy is in just then."""


class Traced(Family):
    def __init__(self, mark: str, *, descends: bool = True) -> None:
        super().__init__(mark)
        self.descends = descends
        """From the deputy, unlike the processes of a container that an engine has started."""

    def cradle(self) -> contextlib.AbstractContextManager[object]:
        return starting if CGROUP in os.environ else contextlib.nullcontext()

    def pause(self, paused: bool, pid: int) -> None:
        """In rounds, since one may fork before its turn. `pid` is the job's own process."""

        def listing() -> set[int]:
            orphans = read_file(f"/proc/self/task/{os.getpid()}/children").split()
            return descendants(pid, *map(int, orphans))

        reached: set[int] = set()
        for _ in range(_MAX_STOP_ROUNDS):
            if not (new := [p for p in self.find(Census(listing)) if p.pid not in reached]):
                return
            signal_all(new, signal.SIGSTOP if paused else signal.SIGCONT)
            reached.update(process.pid for process in new)


class Confined:
    def __init__(self, deputys: Cgroup, controllers: list[str], name: str, limits: Limits) -> None:
        self.group = deputys.make(name)
        self._leaf = deputys.child(DEPUTY_LEAF)
        self._controllers = controllers
        self._limits = limits

    @contextlib.contextmanager
    def cradle(self) -> Iterator[None]:
        """The deputy steps in while it starts the job. To move the job would leave it time to fork.

        The limits come afterwards, so that they never apply to the deputy.
        """
        with starting:
            self.group.admit(0)
            try:
                yield
            finally:
                self._leaf.admit(0)
        try:
            self.group.limit(self._controllers, self._limits.cpus, self._limits.memory_mib)
        except OSError as error:
            print(f"cannot set the limits of {self.group.path}: {error}", file=sys.stderr)

    def pause(self, paused: bool, pid: int) -> None:
        self.group.write("cgroup.freeze", int(paused))

    def processes(self) -> list[Process]:
        return [process for process in map(read_process, self.group.pids()) if process]

    def cpu_time(self) -> CpuTime:
        """Of the living and the dead."""
        counters = self.group.counters("cpu.stat")
        return CpuTime(counters.get("user_usec", 0) / 1e6, counters.get("system_usec", 0) / 1e6)

    def memory_kib(self) -> int | None:
        """Without cached files, which the kernel gives up rather than pass the limit."""
        if "memory" not in self._controllers:
            return None
        counters = self.group.counters("memory.stat")
        return (counters.get("anon", 0) + counters.get("shmem", 0)) // 1024

    def ran_out_of_memory(self) -> bool:
        """At its own limit, and not because the whole machine did."""
        events = self.group.counters("memory.events") if "memory" in self._controllers else {}
        return bool(events.get("oom") and events.get("oom_kill"))


class Trackers:
    """Gives each run a cgroup, if the startd has given the deputy one."""

    def __init__(self) -> None:
        self._group = Cgroup(os.environ[CGROUP]) if CGROUP in os.environ else None
        self._controllers: list[str] | None = None

    def new(self, number: int, mark: str, limits: Limits) -> Traced | Confined:
        if self._group:
            if self._controllers is None:  # only by the first call has the startd made the group
                self._controllers = self._group.read("cgroup.subtree_control")
            try:
                return Confined(self._group, self._controllers, str(number), limits)
            except OSError as error:
                print(f"a job is traced, for want of a cgroup: {error}", file=sys.stderr)
        return Traced(mark)
