"""What really happened, kept apart from the services, and the promises checked against it."""

from collections import Counter

from kuntur_proto.events import JobFinished, JobRemoved
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import encode

LICENCES = 2


class Ledger:
    def __init__(self, world):
        self.world = world
        self.epoch = 0
        self.acknowledged = set()
        self.clusters = {}
        """By submission."""
        self.running = {}
        self.starts = Counter()
        self.ads = {}
        self.exits = {}
        self.history = {}
        self.events = {}
        self.removable = set()
        """The clusters that a user has asked to remove."""

    def on_acknowledged(self, submission, cluster, count):
        self.world.require(cluster not in self.clusters.values(), f"cluster {cluster} given twice")
        self.clusters[submission] = cluster
        self.acknowledged |= {JobId(cluster, proc) for proc in range(count)}

    def on_process_started(self, job, where, ad):
        self.world.tell(f"{job} starts on {where}")
        elsewhere = self.running.get(job)
        self.world.require(not elsewhere, f"{job} runs twice at once: {elsewhere} and {where}")
        self.world.require(job not in self.history, f"{job} runs after it has left the queue")
        self.running[job] = where
        self.starts[job] += 1
        self.ads[job] = ad
        licensed = sum("ConcurrencyLimits" in self.ads[other] for other in self.running)
        self.world.require(licensed <= LICENCES, f"{licensed} jobs use {LICENCES} licences")

    def on_process_gone(self, job, exit_code):
        self.world.tell(f"{job} is killed" if exit_code is None else f"{job} exits ({exit_code})")
        del self.running[job]
        if exit_code is not None:
            self.exits.setdefault(job, set()).add(exit_code)

    def on_event(self, notice):
        first = self.events.setdefault(notice.number, notice)
        self.world.require(encode(first) == encode(notice), f"event {notice.number} has changed")

    def on_departure(self, departure):
        job, require = departure.job, self.world.require
        first = self.history.setdefault(job, departure)
        require(first.number == departure.number, f"the result of {job} is recorded twice")
        require(first.own == departure.own, f"the result of {job} has changed")
        require(job not in self.running, f"{job} has left the queue while it runs")
        if departure.ending == "removed":
            asked = job.cluster in self.removable or "PeriodicRemove" in departure.own
            require(asked, f"{job} was removed unasked")
        else:
            code = departure.own["ExitCode"]
            require(code in self.exits.get(job, ()), f"{job} never exited with {code}")
            exits = 2 if "OnExitRemove" in departure.own or "OnExitHold" in departure.own else 1
            counted = departure.own["NumJobCompletions"]
            most = len(self.exits[job]) if "PeriodicHold" in departure.own else exits
            require(exits <= counted <= most, f"{job} completed {counted} times")

    def check_recovered(self, queue, acknowledged_before):
        owed = {item.job for item in queue.outbox.pending.get("history", ())}
        for job in acknowledged_before:
            known = queue.job(job) or job in owed or job in self.history
            self.world.require(known, f"{job} was acknowledged and is lost")

    def check_end(self, *, each_runs_once):
        require = self.world.require
        for job in sorted(self.acknowledged):
            require(job in self.history, f"{job} was acknowledged and never finished")
        for job in self.history:
            require(job in self.acknowledged, f"{job} was queued besides what was acknowledged")
            require(not each_runs_once or self.starts[job] == 1, f"{job} did not run just once")
        endings = Counter(
            notice.job
            for notice in self.events.values()
            if isinstance(notice.detail, JobFinished | JobRemoved)
        )
        require(endings == Counter(self.history.keys()), "events and history disagree")
