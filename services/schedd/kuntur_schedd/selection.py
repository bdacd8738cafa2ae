"""Finding the queued jobs that a command names."""

import time
from collections.abc import Iterator

from kuntur_bus.errors import RefusedError
from kuntur_bus.pages import parse_constraint
from kuntur_classad import is_true
from kuntur_proto.commands import Selection
from kuntur_proto.jobs import JobId
from kuntur_proto.wire import Refusal
from kuntur_schedd.privacy import View
from kuntur_schedd.queue import Job, Queue

FIRST = JobId(0, 0)
_BUDGET_S = 2.0
_BUDGET_PER_JOB_S = 0.0002


class Constraint:
    """Of a change. That has no pages at which its sender could give up, so its cost is limited."""

    def __init__(self, selection: Selection, at: float, view: View) -> None:
        self._view = view
        self._expr = parse_constraint(selection.constraint)
        self._at = at
        self._left_s = _BUDGET_S

    def takes(self, job: Job) -> bool:
        if self._left_s < 0:
            reason = (
                f"the constraint needs more than {_BUDGET_S:g} s of the schedd's time, "
                f"plus {_BUDGET_PER_JOB_S * 1000:g} ms for each job"
            )
            raise RefusedError(Refusal(reason, "simplify it, or name fewer jobs"))
        return self.still_takes(job)

    def still_takes(self, job: Job) -> bool:
        """For a job that has changed since it was chosen, when it may be too late to refuse."""
        if self._expr is None:
            return True
        began = time.thread_time()
        is_taken = is_true(self._expr.evaluate(self._view(job.ad()), now=self._at))
        self._left_s += _BUDGET_PER_JOB_S - (time.thread_time() - began)
        return is_taken


def named_jobs(queue: Queue, selection: Selection, start: JobId = FIRST) -> Iterator[Job]:
    """In the order of their ids, from `start` on. The constraint is left to the caller."""
    clusters, owners = set(selection.clusters), set(selection.owners)
    procs: dict[int, set[int]] = {}
    for id in selection.jobs:
        procs.setdefault(id.cluster, set()).add(id.proc)
    everything = not (clusters or owners or procs)
    candidates = queue.clusters if everything or owners else clusters | procs.keys()
    for number in sorted(number for number in candidates if number >= start.cluster):
        cluster = queue.clusters.get(number)
        if cluster is None:
            continue
        first = start.proc if number == start.cluster else 0
        if everything or number in clusters or cluster.owner in owners:
            yield from cluster.live(first)
        else:
            for proc in sorted(procs.get(number, ())):
                if proc >= first and (job := queue.job(JobId(number, proc))):
                    yield job
