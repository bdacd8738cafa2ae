"""Debian's HTCondor, as a personal pool. It runs in the container."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

import psutil

from kuntur_classad import format_ads
from tests.benchmarks.rows import HTCONDOR
from tests.benchmarks.systems.pool import Pool
from tests.benchmarks.systems.remote import Remote
from tests.benchmarks.watching import Tail, each, family, kill, settle, until

_CYCLE = re.compile(r"^([\d.]+) Phase 4\.1:(.*?)Finished Negotiation Cycle", re.M | re.S)
_MATCH = re.compile(r"^([\d.]+) +Matched \d+\.(\d+) .* (\S+)$", re.M)


class HTCondor(Pool):
    NAME = HTCONDOR
    SUBMIT = ("condor_submit",)
    LIST = ("condor_q", "-af", "ClusterId", "ProcId", "JobStatus")
    LONG = ("condor_q", "-long")

    def __init__(self, folder, setup):
        self.home, self.work, self._config = folder / "pool", folder / "work", folder / "config"
        for name in ("log", "spool", "execute", "lock"):
            (self.home / name).mkdir(parents=True)
        self.work.mkdir()
        self._config.write_text(
            f"LOCAL_DIR = {self.home}\n{setup.machine}TUNED = {setup.tuned}\n"
            f"SIMULATED = {setup.simulated}\nROUTES = {'JOB_ROUTER' in setup.config}\n"
            f"{Path(__file__).with_suffix('.conf').read_text()}{setup.config}"
        )
        self.environ = {"PATH": f"/usr/sbin:{os.defpath}", "CONDOR_CONFIG": str(self._config)}
        self._slots = 0 if setup.simulated else setup.cpus if setup.tuned else 1
        self._copies = Tail(self.home / "spool/job_queue.log", " RoutedFromJobId ")
        self._undo = contextlib.ExitStack()

    def start(self):
        self.close()
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        master = subprocess.Popen(["condor_master", "-f"], env=self.environ, **quiet)
        self.root = psutil.Process(master.pid)
        self._undo.callback(master.wait)
        self._undo.callback(lambda: master.poll() is None and kill(family(self.root)))
        self._await_ads('MyType == "Scheduler"', 1)
        self._await_ads('State == "Unclaimed"', self._slots)
        self._api = None

    def close(self):
        self._undo.close()

    def service(self, name):
        names = each(self.root.children(), lambda process: (process.name(), process))
        return dict(names).get(f"condor_{name}")

    def startup(self, row):
        return ("condor_q",)

    def rest(self):
        """Until the collector has caught up. A match from an old ad fails, and costs a second."""
        shown = "-af", "Name", "State", "EnteredCurrentState", "JobStarts"
        startd = self.run("condor_status", "-af", "MyAddress")[1].split()[0]

        def is_fresh():
            heard = self.run("condor_status", *shown)[1]
            own = self.run("condor_status", "-direct", startd, *shown)[1]
            return heard == own and heard.count("Unclaimed") == self._slots

        super().rest()
        # Any change makes the startd send its ads before they are due.
        self.run("condor_update_machine_ad", self.write("rest.ad", f"RestedAt = {time.time()}\n"))
        until(is_fresh, "the slots' ads", 0.1)
        settle(self.root)

    def submit(self, text):
        return self._call("submit", self.work, text)

    def count_jobs(self):
        return self._call("count_jobs")

    def query(self, constraint):
        return self._call("query", constraint)

    def advertise(self, slots):
        file = self.write("slots.ads", format_ads(slots.values(), "long"))
        return self._call("advertise", self.work / file)

    def match(self, file, count):
        """By the negotiator's log: from when it has the ads, sorted, to its last match."""
        self.run(*self.SUBMIT, file)
        self._await_ads(f'MyType == "Submitter" && IdleJobs == {count}', 1)
        with self._config.open("a") as config:
            config.write("DAEMON_LIST = $(DAEMON_LIST) NEGOTIATOR\n")
        self.run("condor_reconfig", "-daemon", "master")
        log = self.home / "log/NegotiatorLog"
        until(Tail(log, "Finished Negotiation Cycle").count, "the cycle to end", 0.1)
        self.service("negotiator").suspend()
        began, cycle = _CYCLE.search(log.read_text()).groups()
        matches = _MATCH.findall(cycle)
        ended = max((float(at) for at, _, _ in matches), default=0)
        return ended - float(began), {int(proc): slot for _, proc, slot in matches}

    def route(self, text, count):
        """Routing counts from the first copy, which leaves out the wait for the router's poll."""
        earlier = self._copies.count()
        began = self.submit(text)
        until(lambda: self._copies.count() > earlier, "a copy")
        first = time.time()
        until(lambda: self._copies.count() >= earlier + count, "the copies", 0.01)
        return began, first, time.time()

    def _await_ads(self, constraint, count):
        command = "condor_status", "-any", "-constraint", constraint, "-af", "Name"
        until(lambda: self.run(*command, check=False)[1].count("\n") >= count, constraint, 0.2)

    def _call(self, *call):
        if self._api is None:
            self._api = Remote("/usr/bin/python3", f"{__name__}_api", env=self.environ)
            self._undo.callback(self._api.close)
        return self._api.call(*call)
