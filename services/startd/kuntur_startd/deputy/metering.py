"""What a run has used, from samples of its living processes and the accounts of its dead ones."""

import re
from pathlib import Path
from resource import struct_rusage

from kuntur_bus.clock import monotonic
from kuntur_proto.jobs import Usage
from kuntur_startd.processes import Process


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
        self._reaped_s = (0.0, 0.0)
        self._seen_s = (0.0, 0.0)
        self._memory_kib = 0
        self._disk_kib = 0

    def start(self, at: float) -> None:
        """`at` is from before the process was made, so the wall time is never too short."""
        self._started_at = self._started_at or at
        self._ended_at = 0.0

    def stop(self) -> None:
        self._ended_at = monotonic()

    def add_sample(self, living: list[Process]) -> None:
        self._memory_kib = max(self._memory_kib, sum(process.memory_kib for process in living))
        self._seen_s = (
            max(self._seen_s[0], self._reaped_s[0] + sum(p.user_cpu_s for p in living)),
            max(self._seen_s[1], self._reaped_s[1] + sum(p.system_cpu_s for p in living)),
        )

    def add_reaped(self, used: struct_rusage) -> None:
        self._reaped_s = self._reaped_s[0] + used.ru_utime, self._reaped_s[1] + used.ru_stime
        if self._own_peak.exceeded_by(used.ru_maxrss):
            self._memory_kib = max(self._memory_kib, used.ru_maxrss)

    def add_disk(self, size_bytes: int) -> None:
        self._disk_kib = max(self._disk_kib, -(-size_bytes // 1024))

    def usage(self) -> Usage:
        if not self._started_at:
            return Usage()
        return Usage(
            wall_s=(self._ended_at or monotonic()) - self._started_at,
            user_cpu_s=max(self._reaped_s[0], self._seen_s[0]),
            system_cpu_s=max(self._reaped_s[1], self._seen_s[1]),
            memory_kib=self._memory_kib,
            disk_kib=self._disk_kib,
        )
