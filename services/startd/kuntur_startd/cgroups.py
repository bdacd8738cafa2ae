"""Control groups, version 2. All that are made, changed or removed lie beneath the startd's own.

the startd's own/
    kuntur.MARK.d/      one for each deputy, and given to its account
        deputy/
        7/              one for each run
"""

import contextlib
import os
import re
import signal
from typing import NamedTuple

from kuntur_startd.processes import read_file

DEPUTY_LEAF = "deputy"

_STARTD_LEAF = "kuntur-startd"
_CONTROLLERS = ("cpu", "memory")
_WEIGHT_PER_CPU = 100
_MAX_WEIGHT = 10_000


class Cgroup(NamedTuple):
    """Reading one that is gone gives nothing, and writing it raises OSError."""

    path: str

    def child(self, name: str) -> "Cgroup":
        return Cgroup(f"{self.path}/{name}")

    def make(self, name: str) -> "Cgroup":
        os.mkdir((child := self.child(name)).path)
        return child

    def read(self, name: str) -> list[str]:
        return read_file(f"{self.path}/{name}").decode().split()

    def counters(self, name: str) -> dict[str, int]:
        words = self.read(name)
        return dict(zip(words[::2], map(int, words[1::2]), strict=True))

    def write(self, name: str, value: str | int) -> None:
        descriptor = os.open(f"{self.path}/{name}", os.O_WRONLY)
        try:
            os.write(descriptor, str(value).encode())
        finally:
            os.close(descriptor)

    def admit(self, pid: int) -> None:
        self.write("cgroup.procs", pid)

    def limit(self, controllers: list[str], cpus: int, memory_mib: int) -> None:
        if "cpu" in controllers:
            self.write("cpu.weight", min(max(cpus * _WEIGHT_PER_CPU, 1), _MAX_WEIGHT))
        if "memory" in controllers and memory_mib:
            self.write("memory.oom.group", 1)
            with contextlib.suppress(FileNotFoundError):  # a kernel that does not account swap
                self.write("memory.swap.max", 0)
            self.write("memory.max", memory_mib << 20)

    def pids(self) -> list[int]:
        return [int(pid) for group in self._tree() for pid in group.read("cgroup.procs")]

    def kill(self) -> bool:
        """One round. Returns whether there was anything to kill."""
        if not self.counters("cgroup.events").get("populated"):
            return False
        try:
            self.write("cgroup.kill", 1)
        except OSError:  # before Linux 5.14
            for pid in filter(None, self.pids()):
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, signal.SIGKILL)
        return True

    def remove(self) -> None:
        for group in self._tree():
            with contextlib.suppress(FileNotFoundError):
                os.rmdir(group.path)

    def marked(self, mark: str) -> list["Cgroup"]:
        """The groups of the deputies whose marks begin so."""
        return [self.child(name) for name in os.listdir(self.path) if f".{mark}" in name]

    def _tree(self) -> list["Cgroup"]:
        """The deepest first. A job may make groups of its own."""
        groups = [self]
        for group in groups:
            with contextlib.suppress(OSError):
                if os.stat(group.path).st_nlink > 2:
                    with os.scandir(group.path) as entries:
                        groups += [Cgroup(entry.path) for entry in entries if entry.is_dir()]
        return groups[::-1]


def own_cgroup() -> Cgroup | None:
    """Where this process was started, if it may make groups there and move processes into them."""
    member = re.search(rb"^0::(/.*)$", read_file("/proc/self/cgroup"), re.MULTILINE)
    mounts = re.findall(rb"(/\S*) (/\S*) .* - cgroup2 ", read_file("/proc/self/mountinfo"))
    for root, mount_point in mounts:
        if member and not (below := os.path.relpath(member[1], root)).startswith(b".."):
            path = os.fsdecode(os.path.normpath(os.path.join(mount_point, below)))
            own = Cgroup(path.removesuffix(f"/{_STARTD_LEAF}"))
            writable = all(os.access(p, os.W_OK) for p in (own.path, f"{own.path}/cgroup.procs"))
            if writable and own.read("cgroup.type") in ([], ["domain"]):
                return own
    return None


def gain_controllers(own: Cgroup) -> list[str]:
    """Those that the groups beneath will have.

    A group that holds processes cannot hand controllers down. If it holds this one alone, it was
    made for the startd, which steps into a leaf. Other processes are not ours to move.
    """
    offered = [name for name in _CONTROLLERS if name in own.read("cgroup.controllers")]
    if offered and own.read("cgroup.procs") == [str(os.getpid())]:
        with contextlib.suppress(OSError):
            os.makedirs((leaf := own.child(_STARTD_LEAF)).path, exist_ok=True)
            leaf.admit(os.getpid())
            own.write("cgroup.subtree_control", " ".join(f"+{name}" for name in offered))
    return _handed_down(own)


def house_deputy(group: Cgroup, pid: int, uid: int, gid: int) -> None:
    """Makes the group, moves the deputy into it, and lets its account make the groups of runs."""
    os.mkdir(group.path)
    leaf = group.make(DEPUTY_LEAF)
    if controllers := _handed_down(Cgroup(os.path.dirname(group.path))):
        group.write("cgroup.subtree_control", " ".join(f"+{name}" for name in controllers))
    if uid != os.geteuid():
        for path in (group.path, f"{group.path}/cgroup.procs", f"{leaf.path}/cgroup.procs"):
            os.chown(path, uid, gid)
    leaf.admit(pid)


def _handed_down(group: Cgroup) -> list[str]:
    return [name for name in _CONTROLLERS if name in group.read("cgroup.subtree_control")]
