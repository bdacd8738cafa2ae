"""A pool with jobs on short leases and a bystander, and the checks that follow each phase."""

import contextlib
import os
import signal
import statistics
import time

import psutil

from tests.load.bystander import Bystander, cpu_s
from tests.operating.test_metrics import value
from tests.waiting import eventually

LEASED = 2
LEASE_S = 20
CONFIG = "SCHEDD_NAME = queue\n"
_HEADINGS = ("s", "CPU s", "MiB", "answers", "median", "longest", "its CPU")


class Trial:
    def __init__(self, pool):
        self.pool = pool
        self.failures = []
        self.stall_s = self.stall_cpu_s = 0.0
        self._starts = pool.work / "starts"
        script = pool.work / "leased.sh"
        script.write_text(f"#!/bin/sh\necho $$ >> {self._starts}\nexec sleep 86400\n")
        script.chmod(0o755)
        pool.submit(f"executable = leased.sh\njob_lease_duration = {LEASE_S}\nqueue {LEASED}\n")
        eventually(lambda: self._starts.exists() and len(self._leased()) == LEASED, 120)
        self._schedd = pool.pid("schedd")
        self._bystander = Bystander(pool)
        print(f"{'':34}{'The schedd':^27}{'The other user, with waits in s':^36}")
        print(f"{'':34}" + "".join(f"{heading:>9}" for heading in _HEADINGS), flush=True)

    def close(self):
        self._bystander.close()

    def check(self, what, found, wanted):
        if found != wanted:
            self.failures.append(f"{what}: {found!r}, not {wanted!r}")
            print("FAILED", self.failures[-1], flush=True)

    def metric(self, service, name):
        found = self.pool.json("ps")
        address = next(one["metrics"] for one in found if one["service"] == service)
        return value(address, f"kuntur_{service}_{name}")

    def kill_schedd(self):
        dead = self._schedd
        os.kill(dead, signal.SIGKILL)
        eventually(lambda: self.pool.pid("schedd") != dead)
        self._schedd = self._bystander.schedd_pid.value = self.pool.pid("schedd")

    @contextlib.contextmanager
    def phase(self, name):
        self._bystander.waits_until_now()
        began, schedd, used_s = time.monotonic(), self._schedd, cpu_s(self._schedd)
        yield
        took_s, waits = time.monotonic() - began, self._bystander.waits_until_now()
        self.check(f"{name}: the schedd's pid", self.pool.pid("schedd"), self._schedd)
        self.check(f"{name}: the other user's errors", {w.error for w in waits} - {""}, set())
        alive = [psutil.pid_exists(pid) for pid in self._leased()]
        self.check(f"{name}: the leased jobs' starts, alive or not", alive, [True] * LEASED)
        longest_s, its_cpu_s = max(w.wall_s for w in waits), max(w.cpu_s for w in waits)
        if schedd == self._schedd:
            self.stall_s = max(self.stall_s, longest_s)
            self.stall_cpu_s = max(self.stall_cpu_s, its_cpu_s)
            self.check(f"{name}: the other user waited for a lease", longest_s > LEASE_S, False)
        used_s = cpu_s(self._schedd) - (used_s if schedd == self._schedd else 0)
        memory_mib = psutil.Process(self._schedd).memory_info().rss >> 20
        median_s = statistics.median(wait.wall_s for wait in waits)
        print(
            f"{name:34}{took_s:9.1f}{used_s:9.1f}{memory_mib:9}{len(waits):9}"
            f"{median_s:9.3f}{longest_s:9.2f}{its_cpu_s:9.2f}",
            flush=True,
        )

    def _leased(self):
        return [int(pid) for pid in self._starts.read_text().split()]
