"""Listing the queue attribute by attribute, so that few jobs have their ads made."""

import bisect
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import attrgetter

from kuntur_bus import clock
from kuntur_bus.pages import PAGE_BYTES, PAGE_S, ad_bytes, parse_constraint
from kuntur_classad import AdTable, ClassAd, Expr, Stored, is_true
from kuntur_classad.table import varies
from kuntur_classad.values import fold_case
from kuntur_proto.commands import JobPage, QueryQueue, Siblings
from kuntur_schedd import work
from kuntur_schedd.admission import tables
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.privacy import View
from kuntur_schedd.queries import live_ad, resuming_at, unlogged
from kuntur_schedd.queue import Changes, Job, Queue, overlay
from kuntur_schedd.selection import named_jobs

_MOST_CELLS = 100_000
"""Of a stretch: its jobs, times the attributes in which they may differ."""

_Column = Sequence[Stored | None]
_State = dict[str, tuple[str, Stored | None]]
"""What has become of a job since it was submitted, as names and values by key."""


def list_jobs(
    queue: Queue, dispatch: Dispatch, query: QueryQueue, view: View, now: float
) -> JobPage:
    """ServerTime is there only for a query that names it, so that an unchanged job reads alike."""
    constraint = parse_constraint(query.selection.constraint)
    named = " ".join([query.selection.constraint or "", *(query.projection or ())])
    timed: Changes = {"ServerTime": int(now)} if "servertime" in named.lower() else {}
    until = clock.monotonic() + PAGE_S
    groups: list[Siblings] = []
    left, room = 2**62 if query.limit is None else query.limit, PAGE_BYTES
    for jobs in _stretches(named_jobs(queue, query.selection, resuming_at(query.cursor))):
        stretch, last = _Stretch(jobs, dispatch, view, timed), jobs[-1]
        if constraint is not None:
            verdicts = stretch.verdicts(constraint, now, until)
            jobs, last = list(itertools.compress(jobs, verdicts)), jobs[len(verdicts) - 1]
        if jobs := jobs[:left]:
            if len(jobs) < len(stretch.jobs):
                stretch = _Stretch(jobs, dispatch, view, timed)
            group, size = stretch.siblings(query.projection, room)
            groups.append(group)
            left, room = left - group.count, room - size
            if group.count < len(jobs):
                last = jobs[group.count - 1]
        if not left:
            break
        if room < 0 or clock.monotonic() > until:
            return JobPage(groups, str(last.id))
    return JobPage(groups)


def _stretches(jobs: Iterable[Job]) -> Iterator[list[Job]]:
    for _, siblings in itertools.groupby(jobs, attrgetter("cluster")):
        while part := list(itertools.islice(siblings, work.PART)):
            yield from _halved_to_fit(part)


def _halved_to_fit(jobs: list[Job]) -> Iterator[list[Job]]:
    changes = {id(it): it for it in filter(None, map(attrgetter("changes"), jobs))}
    width = len(jobs[0].cluster.columns) + sum(map(len, changes.values()))
    if len(jobs) == 1 or len(jobs) * width <= _MOST_CELLS:
        yield jobs
    else:
        yield from _halved_to_fit(jobs[: len(jobs) // 2])
        yield from _halved_to_fit(jobs[len(jobs) // 2 :])


class _Stretch:
    """Some jobs of one cluster: the ad of the first, and columns for what differs among them."""

    def __init__(self, jobs: list[Job], dispatch: Dispatch, view: View, timed: Changes) -> None:
        self.jobs = jobs
        self._cluster = jobs[0].cluster
        self._dispatch, self._view, self._timed = dispatch, view, timed
        ad = view(live_ad(jobs[0], dispatch))
        self._first = overlay(ad, timed) if timed else ad

    def verdicts(self, constraint: Expr, now: float, until: float) -> list[bool]:
        """For the first job, and for as many more as there is time for."""
        columns = self._read_by(constraint) if len(self.jobs) > 1 else {}
        inputs = AdTable(self._first, tuple(columns), self._rows(columns))
        verdicts: list[bool] = []
        known: dict[object, bool] = {}
        for job, row in enumerate(inputs.rows):
            look = (row, *map(type, row)) if row else ()  # 1 == 1.0 == True
            if (verdict := known.get(look)) is None:
                if verdicts and clock.monotonic() > until:
                    break
                verdict = known[look] = is_true(constraint.evaluate(inputs.ad(job), now=now))
            verdicts.append(verdict)
        return verdicts

    def siblings(self, projection: Sequence[str] | None, room: int) -> tuple[Siblings, int]:
        """Up to the first job that exceeds the room, with their size in bytes."""
        first = self._first.copy() if projection is None else self._first.project(projection)
        if len(self.jobs) == 1:
            return Siblings(first), ad_bytes(first)
        columns = self._columns(self._names if projection is None else map(fold_case, projection))
        cells = [tables.sizes(values[1:]) for values in columns.values()]
        rows = map(sum, zip(*cells, itertools.repeat(1, len(self.jobs) - 1), strict=True))
        sizes = list(itertools.accumulate(rows, initial=ad_bytes(first)))
        count = min(bisect.bisect(sizes, room) + 1, len(sizes))
        others = AdTable(ClassAd(), tuple(columns), self._rows(columns)[1:count])
        return Siblings(first, others), sizes[count - 1]

    def _read_by(self, constraint: Expr) -> Mapping[str, _Column]:
        """Jobs that agree in these columns get the same verdict. Among all the columns is the
        ProcId, in which none agree."""
        direct = constraint.references()
        reads = self._first.references(direct.my | direct.unscoped)
        columns = self._columns(reads.my)
        may_read_more = Expr in map(type, itertools.chain(*columns.values()))
        if may_read_more or direct.dynamic or reads.dynamic or direct.random or reads.random:
            return self._columns(self._names)
        return columns

    def _rows(self, columns: Mapping[str, _Column]) -> list[tuple[Stored | None, ...]]:
        return list(zip(*columns.values(), strict=True)) or [()] * len(self.jobs)

    def _columns(self, keys: Iterable[str]) -> dict[str, _Column]:
        """Of these attributes, those in which the jobs differ."""
        names = self._names
        columns = {names[key]: self._column(key) for key in dict.fromkeys(keys) if key in names}
        return {name: values for name, values in columns.items() if varies(values)}

    def _column(self, key: str) -> _Column:
        values = self._as_submitted(key)
        states, index_of_job = self._states
        changed = [state.get(key) for state in states]
        if not any(changed):
            return values
        pairs = zip(map(changed.__getitem__, index_of_job), values, strict=True)
        return [change[1] if change else value for change, value in pairs]

    def _as_submitted(self, key: str) -> _Column:
        if (index := self._positions.get(key)) is not None:
            return [job.row[index] for job in self.jobs]
        if key == "procid":
            return [job.proc for job in self.jobs]
        if key == "globaljobid":
            return [self._cluster.global_id.replace("\0", str(job.proc)) for job in self.jobs]
        return [self._cluster.shared.lookup(key)] * len(self.jobs)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {fold_case(name): index for index, name in enumerate(self._cluster.columns)}

    @cached_property
    def _states(self) -> tuple[list[_State], list[int]]:
        """One for all the jobs that have fared alike, and which of these holds for each job."""
        shape_of, gate = self._dispatch.shapes.of, self._dispatch.gate
        frontier, cases = self._cluster.frontier, gate.cases
        states: list[_State] = []
        index_of_job = []
        known: dict[object, int] = {}
        for job in self.jobs:
            waits = job in cases and gate.waits_for(job)
            look = id(job.changes), job.status, job.run, job.proc < frontier, shape_of(job), waits
            if (index := known.get(look)) is None:
                index = known[look] = len(states)
                status = {"JobStatus": job.shown_status}
                layers = status, job.changes or {}, unlogged(job, self._dispatch), self._timed
                states.append({fold_case(it[0]): it for layer in layers for it in layer.items()})
            index_of_job.append(index)
        return states, index_of_job

    @cached_property
    def _names(self) -> dict[str, str]:
        """By key, all that the reader may see and in which the jobs may differ."""
        names = {key: name for state in self._states[0] for key, (name, _) in state.items()}
        names |= {fold_case(it): it for it in ("ProcId", "GlobalJobId", *self._cluster.columns)}
        seen = self._view(ClassAd(dict.fromkeys(names.values(), True), self._first))
        return {key: name for key, name in names.items() if seen.lookup(key) is not None}
