"""Finding the queued jobs that a command names."""

from collections.abc import Iterator

from kuntur_proto.commands import Selection
from kuntur_proto.jobs import JobId
from kuntur_schedd.queue import Job, Queue

FIRST = JobId(0, 0)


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
