"""Jobs that keep a pool busy through a fault, and the audit of their own records afterwards."""

import contextlib
import itertools
import re
import shutil
from collections import Counter
from pathlib import Path

from tests.containers.stack import PATIENCE_S
from tests.waiting import eventually

LIMIT = 3
CONFIG = f"""
NUM_CPUS = 8
STREAM_LIMIT = {LIMIT}
JOB_ROUTER_SCHEDD2_NAME = batch
JOB_ROUTER_ROUTE_NAMES = Batch
JOB_ROUTER_ROUTE_Batch @=end
  UNIVERSE VANILLA
  REQUIREMENTS Away =?= true
@end
"""
LONG_LEASE_S = 3600
"""Longer than any test waits: a job that runs again was given back, and not given up on."""

_FOR_EVER = 2 * LONG_LEASE_S
_numbers = itertools.count(1)


class Load:
    """Long jobs, which last until the gate opens, and a stream of short ones under a limit."""

    def __init__(self, stack, lease_s=LONG_LEASE_S):
        self.stack = stack
        self.name = f"load{next(_numbers)}"
        self.folder = stack.work / self.name
        self.clusters = {}
        """The names of each cluster's jobs."""
        self.long = []
        self._lease_s = lease_s
        self.folder.mkdir()
        shutil.copy(Path(__file__).with_name("witness"), self.folder)

    def submit(self, count, ticks, *lines, limit=0):
        """Returns the cluster."""
        stem = f"{self.name}.{len(self.clusters)}"
        lines = [
            "executable = witness",
            f"arguments = {stem}.$(Process) {ticks} {limit}",
            f"output = {stem}.$(Process).out",
            f"log = {stem}.log",
            "request_memory = 16",
            f"job_lease_duration = {self._lease_s}",
            *lines,
            f"queue {count}",
        ]
        (self.folder / "job.sub").write_text("\n".join(lines))
        said = self.stack.kuntur("submit", "job.sub", cwd=self.folder).stdout
        cluster = int(re.search(r"to cluster (\d+)\.", said)[1])
        self.clusters[cluster] = [f"{stem}.{proc}" for proc in range(count)]
        return cluster

    def add_long(self, *lines):
        """Returns its name, once it runs."""
        (name,) = self.clusters[self.submit(1, _FOR_EVER, *lines)]
        self.long.append(name)
        eventually(lambda: self.starts(name), PATIENCE_S)
        return name

    def add_long_on(self, container):
        """A job that starts there, and may then run anywhere."""
        return self.add_long(f'requirements = Machine == "{container}" || NumJobStarts > 0')

    def begin(self):
        self.submit(60, 10, "concurrency_limits = stream", limit=LIMIT)
        self.add_long()
        self.add_long("+Away = true")

    def probe(self):
        """Returns when each service has done its part for new work, a plain and a routed job."""
        cluster = self.submit(2, 0, "+Away = $(Process) == 1")
        self.stack.kuntur("wait", cluster, "--timeout", PATIENCE_S, cwd=self.folder)
        assert self.stack.listing("status")

    def record(self, name):
        file = self.stack.ledger / name
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def starts(self, name):
        return [host for what, host in self.record(name) if what == "start"]

    def open_gate(self):
        (self.stack.ledger / f"{self.name}-gate").touch()

    def audit(self, reruns_after=None):
        """Only a job that ran in one of the containers `reruns_after` may have run again."""
        self.open_gate()
        self.stack.kuntur("wait", *self.clusters, "--timeout", PATIENCE_S, cwd=self.folder)
        history = self.stack.listing("history", *self.clusters)
        recorded = Counter((ad["ClusterId"], ad["ProcId"], ad["ExitCode"]) for ad in history)
        assert recorded == {
            (cluster, proc, 0): 1
            for cluster, names in self.clusters.items()
            for proc in range(len(names))
        }
        logs = "".join(log.read_text() for log in self.folder.glob("*.log"))
        logged = re.findall(r"^005 \((\d+)\.(\d+)\.", logs, re.MULTILINE)
        assert Counter((int(cluster), int(proc), 0) for cluster, proc in logged) == recorded

        for name in itertools.chain(*self.clusters.values()):
            record = self.record(name)
            *earlier, last = self.starts(name)
            assert {what for what, _ in record} == {"start", "end"}, (name, record)
            assert record[-2:] == [["start", last], ["end", last]], (name, record)
            assert (self.folder / f"{name}.out").read_text() == f"{name} {last}\n"
            assert set(earlier) <= set(reruns_after or ()), (name, record)


@contextlib.contextmanager
def under_load(stack, lease_s=LONG_LEASE_S, reruns_after=()):
    load = Load(stack, lease_s)
    try:
        load.begin()
        yield load
        load.audit(reruns_after)
    finally:
        load.open_gate()
