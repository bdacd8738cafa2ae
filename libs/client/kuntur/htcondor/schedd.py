"""Schedd: submitting jobs, and listing and changing them."""

import re
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import partial
from itertools import islice
from typing import Any, ClassVar

from msgspec.structs import replace

import kuntur_classad as core
from kuntur.ads import job_id
from kuntur.errors import warn
from kuntur.htcondor.classad import ClassAd, ExprTree
from kuntur.htcondor.enums import JobAction, JobStatus, QueryOpt, TransactionFlag
from kuntur.htcondor.errors import HTCondorIOError, HTCondorValueError, Partial, translated
from kuntur.htcondor.session import POOL, Session, attribute_names, constraint_text, projected
from kuntur.htcondor.submit import Items, Submit, value_text
from kuntur.selection import Target, checked_constraint, select, select_ids
from kuntur.tools import STAYS_TEN_DAYS, ToolClient
from kuntur_proto.commands import Acted, Action, Obstacle, Selection

JobSpec = int | str | ExprTree | list[str]

_ID = re.compile(r"[0-9]+(\.[0-9]+)?")
_HISTORY_PAGE = 1000
_ACTIONS = {
    JobAction.Hold: Action.HOLD,
    JobAction.Release: Action.RELEASE,
    JobAction.Remove: Action.REMOVE,
    JobAction.RemoveX: Action.REMOVE,
    JobAction.Vacate: Action.VACATE,
    JobAction.VacateFast: Action.VACATE,
}
_TOTALS = {
    "TotalNotFound": Obstacle.NOT_FOUND,
    "TotalBadStatus": Obstacle.WRONG_STATUS,
    "TotalAlreadyDone": Obstacle.ALREADY_DONE,
    "TotalPermissionDenied": Obstacle.NOT_PERMITTED,
}


class _Items(Enum):
    OF_THE_QUEUE_STATEMENT = "those of the queue statement"

    def __repr__(self) -> str:
        return "..."


@dataclass(frozen=True, slots=True, repr=False)
class SubmitResult:
    _ad: ClassAd
    _count: int
    _is_spooled: bool

    def cluster(self) -> int:
        return int(self._ad["ClusterId"])

    def clusterad(self) -> ClassAd:
        """The first job as it was sent, without its ProcId."""
        return self._ad

    def first_proc(self) -> int:
        return 0

    def num_procs(self) -> int:
        return self._count

    def __int__(self) -> int:
        return self.cluster()

    def __str__(self) -> str:
        return f"Submitted {self._count} jobs into cluster {self.cluster()},0 :\n{self._ad}"

    def __repr__(self) -> str:
        ids = f"cluster={self.cluster()}, first_proc=0, num_procs={self._count}"
        return f"SubmitResult({ids}, clusterad={self._ad})"


class Schedd(Partial):
    """`location` is a schedd's ad from a Collector; the default is the schedd of KUNTUR_POOL.

    A `job_spec` is a cluster, a job such as "12.0", a list of those, or a constraint.
    """

    _lacking: ClassVar = {
        "transaction submitMany": "use submit, which queues all of its jobs or none",
        "xquery": "use query",
        "jobEpochHistory daemonHistory": "see kuntur.SyncClient.events",
        "export_jobs unexport_jobs import_exported_job_results": "a route sends jobs elsewhere",
        "addUserRec enableUserRec disableUserRec removeUserRec updateUserRec queryUserAds": (
            "see 'kuntur user'"
        ),
    }

    def __init__(self, location: ClassAd | None = None) -> None:
        if not isinstance(location, ClassAd | None):
            raise TypeError(f"location must be a schedd's ad, not {type(location).__name__}")
        if location is not None and not isinstance(location.get("Name"), str):
            raise HTCondorValueError("Kuntur finds a schedd by its Name, which this ad lacks")
        location = location or ClassAd()
        self._session = Session(location.get(POOL), location.get("Name"))
        self._name = self._session.schedd_name()

    def __reduce__(self) -> tuple[type["Schedd"], tuple[ClassAd]]:
        return Schedd, (ClassAd({"Name": self._name, POOL: str(self._session.client.pool)}),)

    def submit(
        self,
        description: Submit,
        count: int = 0,
        spool: bool = False,
        itemdata: Items | _Items | None = _Items.OF_THE_QUEUE_STATEMENT,
        queue: str | None = None,
    ) -> SubmitResult:
        """Queues all the jobs or none, after the checks of `kuntur submit`."""
        if not isinstance(description, Submit):
            raise TypeError(f"description must be a Submit, not {type(description).__name__}")
        if queue is not None and (count or not isinstance(itemdata, _Items)):
            raise HTCondorValueError("give either queue, or count and itemdata")
        if not isinstance(itemdata, _Items):
            items, queue = itemdata, ""
        else:
            items, queue = None, description._queue if queue is None else queue
        with translated():
            context = self._session.client._context()
            file = description._file(context, count, items, queue, [STAYS_TEN_DAYS] * bool(spool))
        queued = self._session.call(lambda client: client.enqueue(file, spool=bool(spool)))
        warn(queued.warnings)
        if queued.spooled and not spool:
            message = "the jobs are spooled, since the schedd cannot see their directory"
            warn([core.Diagnostic(message, None, "Schedd.retrieve brings outputs", "warning")])
        ad = ClassAd._of(next(queued.ads(context.user)).copy())
        del ad["ProcId"]
        return SubmitResult(ad, queued.count, queued.spooled)

    def spool(self, result: SubmitResult) -> None:
        """Has nothing left to do, since `submit` has sent the inputs along."""
        if not isinstance(result, SubmitResult) or not result._is_spooled:
            raise HTCondorValueError("spool takes the result of submit(..., spool=True)")

    def retrieve(self, job_spec: JobSpec) -> None:
        """Brings the outputs of spooled jobs to where they belong."""
        if (selection := _selection(job_spec)) is None:
            return

        async def fetch(client: ToolClient) -> list[str]:
            ids: list[Target] = [*selection.clusters, *selection.jobs]
            if selection.constraint:
                names = ["ClusterId", "ProcId"]
                ids += map(
                    job_id, await client.queue(constraint=selection.constraint, attributes=names)
                )
            return list((await client.fetch(ids)).problems) if ids else []

        if problems := self._session.call(fetch):
            raise HTCondorIOError("\n".join(problems))

    def reschedule(self) -> None:
        """Has nothing to do, since every change to the queue starts matching at once."""

    def query(
        self,
        constraint: str | ExprTree | None = "True",
        projection: Iterable[str] | None = None,
        callback: Callable[[ClassAd], Any] | None = None,
        limit: int = -1,
        opts: QueryOpt = QueryOpt.Default,
    ) -> list[Any]:
        """The jobs in the queue, or what `callback` makes of them, where that is not None."""
        if other := QueryOpt(opts) & ~(QueryOpt.DefaultMyJobsOnly | QueryOpt.SummaryOnly):
            raise HTCondorValueError(f"Kuntur's bindings lack QueryOpt.{other.name}")
        where = constraint_text(constraint)
        names = ["JobStatus"] if opts & QueryOpt.SummaryOnly else projection

        async def ask(client: ToolClient) -> list[core.ClassAd]:
            owners = [client.user()] if opts & QueryOpt.DefaultMyJobsOnly else []
            listing = partial(client.queue, owners, constraint=where, limit=_most(limit))
            return await projected(listing, names)

        found = self._session.call(ask)
        if opts & QueryOpt.SummaryOnly:
            found = [_summary(found)]
        now = core.ClassAd({"ServerTime": int(time.time())})
        ads = [ClassAd._of(core.ClassAd(now, ad)) for ad in found]
        return ads if callback is None else [it for it in map(callback, ads) if it is not None]

    def history(
        self,
        constraint: str | ExprTree | None = None,
        projection: Iterable[str] | None = None,
        match: int = -1,
        since: int | str | ExprTree | None = None,
    ) -> list[ClassAd]:
        """At most `match` finished jobs, the latest first, up to the one that `since` names."""
        where, names = constraint_text(constraint), attribute_names(projection)
        if (stop := constraint_text(since)) is None:
            listing = partial(self._session.client.history, constraint=where, limit=_most(match))
            return list(map(ClassAd._of, self._session.call(lambda _: projected(listing, names))))
        ads = islice(self._history_until(stop, where), _most(match))
        return [ClassAd._of(ad.project(ad.references(names).my) if names else ad) for ad in ads]

    def _history_until(self, stop: str, where: str | None) -> Iterator[core.ClassAd]:
        if _ID.fullmatch(stop):
            cluster, _, proc = stop.partition(".")
            stop = f"ClusterId == {int(cluster)}" + (f" && ProcId == {int(proc)}" if proc else "")
        with translated():
            stops = core.Expr(f"(({checked_constraint(stop)}\n) && true) =?= true")
            either = f"{stops} || ({checked_constraint(where) or 'true'}\n)"
        search = partial(ToolClient.search, constraint=either, history=True, limit=_HISTORY_PAGE)
        cursor = None
        while True:
            ads, cursor = self._session.call(partial(search, cursor=cursor))
            for ad in ads:
                if stops.evaluate(ad.classad):
                    return
                yield ad.classad
            if cursor is None:
                return

    def act(
        self, action: JobAction, job_spec: JobSpec, reason: str | tuple[str, int] | None = None
    ) -> ClassAd:
        """The answer counts the jobs by what became of them. A hold's reason may have a subcode."""
        if not isinstance(action, JobAction):
            raise TypeError(f"action must be a JobAction, not {type(action).__name__}")
        if action not in _ACTIONS:
            raise HTCondorValueError(f"Kuntur lacks JobAction.{action.name}: hold and release jobs")
        text, subcode = reason if isinstance(reason, tuple) else (reason, 0)
        selection = _selection(job_spec)
        if (force := action is JobAction.RemoveX) and selection is not None:
            removed = f"JobStatus == {JobStatus.REMOVED:d} && ({selection.constraint or 'true'}\n)"
            selection = replace(selection, constraint=removed)

        async def ask(client: ToolClient) -> tuple[int, Acted]:
            queued = sum(owner.total for owner in (await client.summary()).owners.values())
            if selection is None:
                return queued, Acted(0)
            return queued, await client.act_on(
                _ACTIONS[action],
                selection,
                str(text or "Python-initiated action"),
                force=force,
                fast=force or action is JobAction.VacateFast,
                subcode=int(subcode),
            )

        queued, acted = self._session.call(ask)
        totals = {name: acted.passed_over.get(obstacle, 0) for name, obstacle in _TOTALS.items()}
        totals["TotalBadStatus"] += acted.passed_over.get(Obstacle.NOT_SELECTED, 0)  # by RemoveX
        totals |= {"TotalSuccess": acted.changed, "TotalError": 0, "TotalJobAds": queued}
        return ClassAd(totals | {"TotalChangedAds": int(acted.changed > 0)})

    def edit(
        self,
        job_spec: JobSpec,
        attr: str,
        value: str | ExprTree,
        flags: TransactionFlag = TransactionFlag.Default,
    ) -> int:
        """Sets an attribute to an expression, durably whatever the `flags`, and counts the jobs."""
        from kuntur.editing import read_values

        with translated():
            changes = read_values({attr: value_text(attr, value)})
        if (selection := _selection(job_spec)) is None:
            return 0
        edited = self._session.call(lambda client: client.change(selection, changes))
        warn(core.Diagnostic(text, severity="warning") for text in edited.warnings)
        return edited.count


def _selection(job_spec: JobSpec) -> Selection | None:
    """None for an empty list, which must never pass for the whole queue."""
    with translated():
        if isinstance(job_spec, ExprTree):
            return select((), repr(job_spec))
        if isinstance(job_spec, str) and not _ID.fullmatch(job_spec.strip()):
            return select((), job_spec)
        selection = select_ids(job_spec.strip() if isinstance(job_spec, str) else job_spec)
    return selection if selection.clusters or selection.jobs else None


def _most(limit: int | None) -> int | None:
    return None if limit is None or int(limit) < 0 else int(limit)


def _summary(jobs: list[core.ClassAd]) -> core.ClassAd:
    counts = Counter(job.integer("JobStatus") for job in jobs)
    shown = (status for status in JobStatus if status is not JobStatus.TRANSFERRING_OUTPUT)
    by_status = {status.name.title(): counts[status] for status in shown}
    return core.ClassAd({"MyType": "Summary", "Jobs": len(jobs), **by_status})
