"""Holds what the pool says against what the jobs and the saboteur know."""

import re
from collections import Counter, defaultdict
from datetime import datetime
from itertools import pairwise

from tests.chaos.faults import KILL, LONG
from tests.services.jobs import COMPLETED

RESTARTED, DEPUTY, LEASE = "a startd was killed", "a startd's deputy was lost", "a lease ended"
_CAUSES = {RESTARTED: "was restarted", DEPUTY: "died", LEASE: "lease|had closed the claim"}
_LEASE_PATH = ("nats", "schedd", "schedd 2", "startd", "startd 2", "startd+watchdog")
_IN_LOG = {"submitted": "SUBMIT", "started": "EXECUTE", "finished": "JOB_TERMINATED"}
_IN_LOG |= {"evicted": "JOB_EVICTED"}
_TRANSFER_EVENTS = 4
_SLACK_S = 0.1


class Audit:
    def __init__(self, evidence):
        self.complaints = []
        """Each a check's name and a sentence."""
        self.reruns = Counter()
        self._evidence = e = evidence
        self._history, self._copies = _grouped(e.history), _grouped(e.copies)
        self._logged = defaultdict(list)
        for cluster, proc, *event in e.logged:
            self._logged[cluster, proc].append(tuple(event))
        self._events = defaultdict(list)
        events = {(event.source, event.id): event for event in e.events}
        self.repeated_events = len(e.events) - len(events)
        for event in events.values():
            data = event.data
            for proc in range(data["proc"], data["proc"] + data["count"]):
                self._events[data["schedd"], data["cluster"], proc].append(event)
        self._check_pool()
        for submission in e.submissions:
            for proc, name in enumerate(submission.names if submission.cluster else ()):
                self._check_job(name, (submission.cluster, proc), submission.routed)

    def _complain(self, check, text):
        self.complaints.append((check, text))

    def _check_pool(self):
        e = self._evidence
        names = {name for one in e.submissions for name in one.names}
        outputs = {f"{name}.{kind}" for name in names for kind in ("out", "result")}
        for check, findings in {
            "stalled": e.troubles,
            "refused": [f"submission {s.number}: {s.error}" for s in e.submissions if s.error],
            "unfinished": e.queue,
            "copy left": e.copies_left,
            "unreadable log": e.unreadable,
            "litter": sorted(e.files.keys() - outputs),
            "traceback": e.tracebacks,
        }.items():
            for finding in findings:
                self._complain(check, str(finding))

    def _check_job(self, name, id, routed):
        runs, ads = self._evidence.runs.get(name, []), self._history[name]
        if any(run.overlaps for run in runs):
            self._complain("overlap", f"{name} ran twice at once")
        if len({_id(ad) for ad in ads} | {id}) > 1:
            self._complain("queued twice", f"{name} is {id} and {[_id(ad) for ad in ads]}")
        if not ads or not runs or not runs[-1].has_ended:
            self._complain("lost", f"{name} has the runs {runs} and the history {ads}")
            return
        last, code = runs[-1], runs[-1].exit_code
        if [(ad["JobStatus"], ad.get("ExitCode")) for ad in ads] != [(COMPLETED, code)]:
            self._complain("history", f"{name} exited with {code}, but has {ads}")
        for kind in ("out", "result"):
            if (text := self._evidence.files.get(f"{name}.{kind}")) != f"{last.token}\n":
                self._complain("output", f"{name}.{kind} has {text!r}, and not {last.token}")
        copies = self._copies[name]
        if [ad.get("ExitCode") for ad in copies if ad["JobStatus"] == COMPLETED] != [code] * routed:
            self._complain("copies", f"{name} exited with {code}, but has the copies {copies}")
        events = self._events[("main", *id)]
        self._check_told(name, code, events, self._logged[id])
        if routed:
            events = [event for ad in copies for event in self._events[("batch", *_id(ad))]]
        self._check_reruns(name, runs, [e for e in events if _verb(e) == "evicted"])

    def _check_told(self, name, code, events, logged):
        verbs = [_verb(event) for event in events]
        codes = [event.data["exit_code"] for event in events if _verb(event) == "finished"]
        if verbs.count("submitted") != 1 or codes != [code]:
            self._complain("events", f"{name} exited with {code}, but has {verbs} and {codes}")
        # A user log tells nothing of a run that is not known to have started.
        told = [verb for verb in verbs if verb in _IN_LOG]
        wanted = [
            (_IN_LOG[verb], code if verb == "finished" else None)
            for before, verb in zip([None, *told], told, strict=False)
            if verb != "evicted" or before == "started"
        ]
        extras = Counter(kind for kind, _ in logged)
        if (
            [event for event in logged if event[0] in _IN_LOG.values()] != wanted
            or extras["IMAGE_SIZE"] > told.count("started")
            or extras["FILE_TRANSFER"] > _TRANSFER_EVENTS * told.count("started")
        ):
            self._complain("user log", f"{name} has {logged}, but the events {verbs}")

    def _check_reruns(self, name, runs, evictions):
        """The pool must have given each earlier run up, for a reason that a fault bears out."""
        for run, rerun in pairwise(runs):
            between = (e for e in evictions if run.began <= _time(e) <= rerun.began + _SLACK_S)
            eviction = next(between, None)
            reason = eviction.data["reason"] if eviction else "none"
            cause = next((c for c, words in _CAUSES.items() if re.search(words, reason)), None)
            if cause and self._bears_out(cause, run.began, _time(eviction)):
                self.reruns[cause] += 1
            else:
                self._complain("rerun", f"{name} ran again after {run}, for the reason: {reason}")

    def _bears_out(self, cause, began, evicted):
        faults, lease_s = self._evidence.faults, self._evidence.lease_s
        if cause == LEASE:
            # A lease is renewed after a third of it, and the answer takes some time too.
            since = began - lease_s
            outages = [(f.began, f.ended) for f in faults if f.victim in _LEASE_PATH]
            return _covered_s(outages, since, evicted) >= lease_s / 2
        met = [f for f in faults if f.began <= evicted and f.ended + 1 >= began]
        if cause == RESTARTED:
            return any(f.victim in ("startd", "startd 2") and f.kind == KILL for f in met)
        return any(re.match("startd.*/deputy", f.victim) and f.kind in (KILL, LONG) for f in met)


def _covered_s(spans, since, until):
    total_s = 0
    for began, ended in sorted(spans):
        if (end := min(ended, until)) > (start := max(began, since)):
            total_s, since = total_s + end - start, end
    return total_s


def _grouped(ads):
    by_name = defaultdict(list)
    for ad in ads:
        by_name[ad["Tag"]].append(ad)
    return by_name


def _id(ad):
    return ad["ClusterId"], ad["ProcId"]


def _verb(event):
    return event.type.removeprefix("kuntur.job.")


def _time(event):
    return datetime.fromisoformat(event.time).timestamp()
