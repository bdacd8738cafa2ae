"""What really happened, kept apart from the services, and the promises checked against it.

A job is known here by its id at home, where it was submitted, and so are its copies.
"""

import itertools
from collections import Counter, defaultdict

from kuntur_proto.events import JobEvicted, JobFinished, JobRemoved
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import encode

HOME, FAR = "queue", "far"
LICENCES = 2


def origin(ad):
    """Every job is submitted with these, and a copy inherits them."""
    return JobId(ad.get("HomeCluster"), ad.get("HomeProc"))


class Ledger:
    def __init__(self, world):
        self.world = world
        self.auditors = {}
        """By schedd."""
        self.acknowledged = set()
        self.clusters = {}
        """By submission."""
        self.running = {}
        self.starts = Counter()
        self.ads = {}
        self.exit_codes = itertools.cycle(range(250))
        self.exits = defaultdict(set)
        self.staged = {}
        """By run. An output is the exit code of the process that wrote it."""
        self.outputs = {}
        self.history = defaultdict(dict)
        self.events = defaultdict(dict)
        """These two by schedd."""
        self.removable = set()
        """The clusters that a user has asked to remove."""
        self.abandoned = set()
        """Those of them that were removed by force, so that a copy may outlive its job."""
        self.sabotaged = set()
        """The jobs whose owners have held or removed a copy."""

    def on_acknowledged(self, submission, cluster, count):
        self.world.require(cluster not in self.clusters.values(), f"cluster {cluster} given twice")
        self.clusters[submission] = cluster
        self.acknowledged |= {JobId(cluster, proc) for proc in range(count)}
        self.world.tally["jobs"] += count
        if auditor := self.auditors.get(HOME):
            auditor.check_kept()

    def on_process_started(self, launch, where):
        job, require = origin(launch.ad), self.world.require
        self.world.tell(f"{job} starts on {where}, as {launch.job} of {launch.key.schedd}")
        elsewhere = self.running.get(job)
        require(not elsewhere, f"{job} runs twice at once: {elsewhere} and {where}")
        has_left = job in self.history[HOME] and job.cluster not in self.abandoned
        require(not has_left, f"{job} runs after it has left the queue")
        self.running[job] = where
        self.starts[job] += 1
        self.ads[job] = launch.ad
        self.world.tally["runs"] += 1
        licensed = sum("ConcurrencyLimits" in self.ads[other] for other in self.running)
        require(licensed <= LICENCES, f"{licensed} jobs use {LICENCES} licences")

    def on_process_gone(self, launch, exit_code):
        job = origin(launch.ad)
        self.world.tell(f"{job} is killed" if exit_code is None else f"{job} exits ({exit_code})")
        del self.running[job]
        if exit_code is not None:
            self.exits[job].add(exit_code)

    def on_published(self, run, ad):
        """An earlier schedd may have moved the file already."""
        if run in self.staged:
            self.outputs[origin(ad)] = self.staged.pop(run)

    def on_event(self, schedd, notice):
        first = self.events[schedd].setdefault(notice.number, notice)
        self.world.require(encode(first) == encode(notice), f"event {notice.number} has changed")
        if first is notice and (auditor := self.auditors.get(schedd)):
            auditor.check_announced(notice)
        if isinstance(notice.detail, JobEvicted):
            reason = notice.detail.reason
            self.world.require("job does not accept" not in reason, f"{notice.job}: {reason}")

    def on_departure(self, schedd, departure):
        job, require = departure.job, self.world.require
        first = self.history[schedd].setdefault(job, departure)
        require(first.number == departure.number, f"the result of {job} is recorded twice")
        require(first.own == departure.own, f"the result of {job} has changed")
        if first is departure and schedd == HOME and job.cluster in self.clusters.values():
            self._check_result(departure)

    def _check_result(self, departure):
        job, own, require = departure.job, departure.own, self.world.require
        if job.cluster not in self.abandoned:
            require(job not in self.running, f"{job} has left the queue while it runs")
        if departure.ending == "removed":
            asked = job.cluster in self.removable or "PeriodicRemove" in own
            require(asked, f"{job} was removed unasked")
            return
        code = own["ExitCode"]
        require(code in self.exits[job], f"{job} never exited with {code}")
        if self.ads[job]["ShouldTransferFiles"] == "YES":
            require(self.outputs.get(job) == code, f"{job} lacks the output of its last run")
        exits = 2 if "OnExitRemove" in own or "OnExitHold" in own else 1
        counted = own["NumJobCompletions"]
        most = len(self.exits[job]) if "PeriodicHold" in own else exits
        require(exits <= counted <= most, f"{job} completed {counted} times")

    def check_end(self, *, each_runs_once):
        require = self.world.require
        for job in sorted(self.acknowledged):
            require(job in self.history[HOME], f"{job} was acknowledged and never finished")
            self._check_result(self.history[HOME][job])
            require(not each_runs_once or self.starts[job] == 1, f"{job} did not run just once")
        for job in self.starts:
            require(job in self.acknowledged, f"{job} was queued besides what was acknowledged")
        for schedd, history in self.history.items():
            endings = Counter(
                JobId(notice.job.cluster, notice.job.proc + offset)
                for notice in self.events[schedd].values()
                if isinstance(notice.detail, JobFinished | JobRemoved)
                for offset in range(notice.count)
            )
            require(endings == Counter(history.keys()), f"events and history of {schedd} disagree")
