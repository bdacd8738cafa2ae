"""What a run has used, from samples of its living processes and the accounts of its dead ones."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from kuntur_bus.clock import monotonic
from kuntur_pool.trees import Crowd, tree_bytes
from kuntur_proto.jobs import Usage
from kuntur_startd.processes import Process, proportional_kib

_MEMORY_SHARE = 0.05
_DISK_SHARE = 0.02
"""Of the time, at most this much goes to the costly measurements of one run."""

_NEGLIGIBLE = 0.05


class CpuTime(NamedTuple):
    user_s: float = 0.0
    system_s: float = 0.0

    def plus(self, other: "CpuTime") -> "CpuTime":
        return CpuTime(self.user_s + other.user_s, self.system_s + other.system_s)

    def at_least(self, other: "CpuTime") -> "CpuTime":
        return CpuTime(max(self.user_s, other.user_s), max(self.system_s, other.system_s))


class OwnPeak:
    """A child of vfork starts its ru_maxrss at its parent's peak, so only more is the job's own."""

    _SLACK = 1.1
    """The kernel counts resident pages loosely."""

    def __init__(self) -> None:
        self._kib = 0.0

    def exceeded_by(self, peak_kib: int) -> bool:
        if peak_kib > self._kib:
            own = re.search(rb"VmHWM:\s*(\d+)", Path("/proc/self/status").read_bytes())
            self._kib = max(self._kib, int(own[1]) * self._SLACK if own else 0)
        return peak_kib > self._kib


class Meter:
    def __init__(self, own_peak: OwnPeak) -> None:
        self._own_peak = own_peak
        self._started_at = 0.0
        self._ended_at = 0.0
        self._spent = CpuTime()
        self._seen = CpuTime()
        self._memory_kib = 0
        self._shares_due_at = 0.0
        self._disk_kib = 0

    def start(self, at: float) -> None:
        """`at` is from before the process was made, so the wall time is never too short."""
        self._started_at = self._started_at or at
        self._ended_at = 0.0
        self._spent = self._spent.at_least(self._seen)

    def stop(self) -> None:
        self._ended_at = monotonic()

    def add_current_cpu(self, cpu: CpuTime) -> None:
        self._seen = self._seen.at_least(self._spent.plus(cpu))

    def add_spent_cpu(self, cpu: CpuTime) -> None:
        self._spent = self._spent.plus(cpu)

    def add_memory(self, size_kib: int) -> None:
        self._memory_kib = max(self._memory_kib, size_kib)

    def add_reaped_memory(self, peak_kib: int) -> None:
        if self._own_peak.exceeded_by(peak_kib):
            self.add_memory(peak_kib)

    def add_resident(self, living: list[Process]) -> None:
        """Pages that forked workers share count once. Finding that out is slow, so use a thread."""
        sizes = [process.memory_kib for process in living]
        total, largest = sum(sizes), max(sizes, default=0)
        self.add_memory(largest)
        if total - largest <= _NEGLIGIBLE * total:
            self.add_memory(total)
        elif total > self._memory_kib and (began := monotonic()) >= self._shares_due_at:
            self.add_memory(sum(map(proportional_kib, living)))
            self._shares_due_at = began + (monotonic() - began) / _MEMORY_SHARE

    def add_disk(self, size_bytes: int) -> None:
        self._disk_kib = max(self._disk_kib, -(-size_bytes // 1024))

    def usage(self) -> Usage:
        if not self._started_at:
            return Usage()
        cpu = self._spent.at_least(self._seen)
        return Usage(
            wall_s=(self._ended_at or monotonic()) - self._started_at,
            user_cpu_s=cpu.user_s,
            system_cpu_s=cpu.system_s,
            memory_kib=self._memory_kib,
            disk_kib=self._disk_kib,
        )


class DiskGauge:
    """Says when to measure a scratch directory, which takes seconds if it has a million files.

    Such a one is measured seldom, unless its filesystem has filled by enough for the job to have
    passed a limit. When that turns out to be the work of others, the next alarm waits longer.
    """

    def __init__(self, limits_kib: tuple[int, ...]) -> None:
        self._limits_bytes = [limit * 1024 for limit in limits_kib]
        self._size_bytes = 0
        self._crowds: dict[bytes, Crowd] = {}
        self._growth_bytes = 0
        self._due_at = 0.0
        self._is_alarmed = False
        self._alarm_rest_s = 0.0
        self._alarm_at = 0.0

    def add_growth(self, size_bytes: int) -> None:
        self._growth_bytes += size_bytes

    def is_due(self, now: float) -> bool:
        self._is_alarmed = self._passes_limit(self._size_bytes + self._growth_bytes)
        return now >= self._due_at or (self._is_alarmed and now >= self._alarm_at)

    def measure(self, path: bytes) -> int:
        """An alarm is first looked into the quick way, which finds most breaches."""
        self._growth_bytes, began = 0, monotonic()
        is_quick = self._is_alarmed and self._crowds
        if is_quick and self._passes_limit(size_bytes := tree_bytes(path, self._crowds)):
            self._size_bytes = size_bytes
            return size_bytes
        self._crowds = {}
        self.record(size_bytes := tree_bytes(path, self._crowds), began, monotonic())
        return size_bytes

    def record(self, size_bytes: int, began: float, now: float) -> None:
        was_false_alarm = self._is_alarmed and not self._passes_limit(size_bytes)
        rest_s = max(2 * self._alarm_rest_s, now - began) if was_false_alarm else 0.0
        self._alarm_rest_s, self._alarm_at = rest_s, now + rest_s
        self._due_at = began + (now - began) / _DISK_SHARE
        self._size_bytes = size_bytes

    def _passes_limit(self, size_bytes: int) -> bool:
        return any(self._size_bytes <= limit < size_bytes for limit in self._limits_bytes)


def used_bytes(path: bytes) -> int:
    """Of the whole filesystem."""
    try:
        status = os.statvfs(path)
    except OSError:
        return 0
    return (status.f_blocks - status.f_bfree) * status.f_frsize
