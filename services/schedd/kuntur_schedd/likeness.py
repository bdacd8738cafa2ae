"""What was learnt from one job of a cluster, to spare its siblings the work."""

from typing import Generic, TypeVar

from kuntur_schedd.queue import Cluster, Job

V = TypeVar("V")

_PER_JOB = frozenset({"procid", "globaljobid"})


class Likeness(Generic[V]):
    """Remembers only the latest cluster."""

    def __init__(self) -> None:
        self._cluster: Cluster | None = None
        self._names: frozenset[str] = frozenset()
        self._columns: list[int] = []
        self._found: dict[tuple[object, ...], V] = {}

    def recall(self, job: Job) -> V | None:
        return (
            self._found.get(self._look(job))
            if self._found and job.cluster is self._cluster
            else None
        )

    def note(self, job: Job, names: frozenset[str], found: V) -> None:
        """`names` are all the attributes, in lower case, on which the finding depends."""
        if job.cluster is not self._cluster or names != self._names:
            self._cluster, self._names, self._found = job.cluster, names, {}
            self._columns = [i for i, n in enumerate(job.cluster.columns) if n.lower() in names]
        if names.isdisjoint(_PER_JOB):
            self._found[self._look(job)] = found

    def _look(self, job: Job) -> tuple[object, ...]:
        """All that tells the job from its siblings."""
        look: list[object] = [(job.row[i], type(job.row[i])) for i in self._columns]
        if job.changes:
            look += [(n, v, type(v)) for n, v in job.changes.items() if n.lower() in self._names]
        return tuple(look)
