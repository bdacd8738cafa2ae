"""HyperQueue, as its Python package has it: no journal, no user log, no processes of its own."""

import os
import sys
import time
from pathlib import Path

from tests.benchmarks import checks
from tests.benchmarks.rows import HYPERQUEUE
from tests.benchmarks.systems.remote import Remote
from tests.pool_fixture import ROOT

PINS = Path(__file__).parents[1] / "requirements.txt"
LIBRARY = ROOT / ".bench/library"


class HyperQueue:
    NAME = HYPERQUEUE
    ROWS = ("throughput", "latency")

    def __init__(self, folder, setup):
        self.work, self._cpus = folder, setup.cpus
        environ = {**os.environ, "PYTHONPATH": str(LIBRARY), "RUST_LOG": "error"}
        self._api = Remote(sys.executable, f"{__name__}_api", env=environ)

    def start(self):
        self._api.call("start", self.work / "server", self._cpus)

    def close(self):
        self._api.close()

    def rest(self):
        """`run` has waited long enough."""

    def run_true(self, count):
        """Its `wait` looks once a second, so the task that starts last tells the time instead."""
        began = self._run(count, output := self.work / f"last.{time.monotonic_ns()}")
        return float(output.read_text()) - began

    def run_date(self, output):
        return self._run(1, output)

    def _run(self, count, output):
        began, succeeded = self._api.call("run", count, output)
        checks.require(succeeded == count, f"{succeeded} of {count} tasks have succeeded")
        return began
