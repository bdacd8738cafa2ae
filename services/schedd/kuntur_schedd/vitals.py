"""The schedd as operators see it: metrics, troubles, and a line for each turn in a job's life."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from kuntur_bus.vitals import Durations, Figure
from kuntur_pool.log_lines import about
from kuntur_proto import events
from kuntur_proto.admin import Finding
from kuntur_proto.jobs import JobStatus
from kuntur_schedd.outbox import EVENTS, HISTORY, Item, Notice
from kuntur_schedd.queue import Queue

log = logging.getLogger(__name__)

_LOGS = "logs"
_LAGGING_S = 10.0
_SHOWN = ("slot", "exit_code", "exit_signal", "route", "destination", "copy", "ending")
_SHOWN_LAST = ("user", "trouble", "reason")
_NAMES: dict[type, str] = {
    kind: kind.__struct_config__.tag.removeprefix("kuntur.") for kind in get_args(events.JobDetail)
}
_FIELDS = {
    kind: [name for name in (*_SHOWN, *_SHOWN_LAST) if hasattr(kind, name)] for kind in _NAMES
}


class QueueVitals:
    def __init__(self, queue: Queue) -> None:
        self.commits = Durations("commit_seconds", "How long a write to the queue's log takes.")
        self._queue = queue
        self._transitions = Counter(dict.fromkeys(_NAMES.values(), 0))

    @property
    def finished(self) -> int:
        return self._transitions[_NAMES[events.JobFinished]]

    def note(self, notice: Notice) -> None:
        detail, job, count = notice.detail, notice.job, notice.count
        kind = type(detail)
        self._transitions[_NAMES[kind]] += count
        level = logging.DEBUG if kind is events.JobMatched else logging.INFO
        if log.isEnabledFor(level):
            words = [_NAMES[kind].removeprefix("job.").replace(".", " "), f"owner={notice.owner}"]
            if count > 1:
                words.append(f"procs={job.proc}-{job.proc + count - 1}")
            values = ((name, getattr(detail, name)) for name in _FIELDS[kind])
            words += [f"{name}={value}" for name, value in values if value not in (None, "")]
            id = job if count == 1 else f"{job.cluster}.*"
            log.log(level, "%s", " ".join(words), extra=about(self._queue.name, id))

    def figures(self) -> Iterator[Figure | Durations]:
        queue = self._queue
        jobs = {
            status.name.lower(): sum(counts[status] for counts in queue.statuses.values())
            for status in JobStatus
            if status is not JobStatus.SUSPENDED
        }
        yield Figure("jobs", "Jobs in the queue.", jobs, ("status",))
        meaning = "Jobs that each type of event was about."
        yield Figure("transitions", meaning, self._transitions, ("event",), "counter")
        yield self.commits
        items = dict.fromkeys((EVENTS, HISTORY, _LOGS), 0)
        lags_s = dict.fromkeys(items, 0.0)
        for reader, pending in queue.outbox.pending.items():
            kind = reader.partition("/")[0]
            items[kind] += len(pending)
            lags_s[kind] = max(lags_s[kind], _age_s(pending[0]))
        yield Figure("outbox_items", "What is committed but not delivered.", items, ("reader",))
        yield Figure("outbox_lag_seconds", "The age of the oldest of it.", lags_s, ("reader",))

    def troubles(self) -> Iterator[Finding]:
        for reader, pending in self._queue.outbox.pending.items():
            if (lag_s := _age_s(pending[0])) < _LAGGING_S:
                continue
            kind, _, owner = reader.partition("/")
            what = {EVENTS: "events are", HISTORY: "history is"}.get(kind)
            cure = "check the load and the disks of the NATS servers"
            if what is None:
                what = f"the user logs of {owner} are"
                cure = "'kuntur why' says for each job what its log waits for"
            text = f"{what} {lag_s:.0f} s behind, with {len(pending)} to write"
            yield Finding("lag", text, f"{cure}; nothing is lost meanwhile")


def _age_s(item: Item) -> float:
    now = time.time()
    at = item.at if isinstance(item, Notice) else item.own.real("EnteredCurrentStatus", now)
    return max(0.0, now - at)
