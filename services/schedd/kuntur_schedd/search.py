"""Searching by text and status. In the queue, a job that is passed over never has its ad made."""

from collections.abc import Iterator

from kuntur_bus.pages import fill_page, numeric_cursor, parse_constraint
from kuntur_classad import ClassAd
from kuntur_proto.commands import AdPage, SearchJobs, Stage
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.index import Index
from kuntur_schedd.privacy import View
from kuntur_schedd.queries import live_ad, resuming_at
from kuntur_schedd.queue import Cluster, Job, Queue
from kuntur_schedd.selection import named_jobs

_SEARCHED = (
    *("jobbatchname", "owner", "accountinggroup", "cmd", "args", "arguments"),
    *("remotehost", "lastremotehost", "holdreason"),
)
_STATUSES = {
    Stage.IDLE: JobStatus.IDLE,
    Stage.RUNNING: JobStatus.RUNNING,
    Stage.HELD: JobStatus.HELD,
    Stage.SUCCEEDED: JobStatus.COMPLETED,
    Stage.FAILED: JobStatus.COMPLETED,
    Stage.REMOVED: JobStatus.REMOVED,
}
_STRETCH = 1000
"""So many jobs are passed over between two looks at the clock."""


def search_queue(queue: Queue, dispatch: Dispatch, search: SearchJobs, view: View) -> AdPage:
    text = search.text.casefold()
    shared_mentions: dict[Cluster, bool] = {}

    def may_mention(job: Job) -> bool:
        cluster = job.cluster
        if cluster not in shared_mentions:
            shared_mentions[cluster] = _mentions(cluster.shared, text)
        own = (*job.row, *job.changes.values()) if job.changes else job.row
        return shared_mentions[cluster] or any(_has(value, text) for value in own)

    def candidates() -> Iterator[tuple[JobId, ClassAd | None]]:
        for seen, job in enumerate(named_jobs(queue, search.selection, resuming_at(search.cursor))):
            if _is_at(job, search.status) and (not text or may_mention(job)):
                yield job.id, view(live_ad(job, dispatch))
            elif not seen % _STRETCH:
                yield job.id, None

    return _page(candidates(), search)


def search_history(index: Index, search: SearchJobs, view: View) -> AdPage:
    below = numeric_cursor(search.cursor, 2**62)
    jobs = index.sift(search.selection, below, search.status, search.text.casefold())
    shown = ((number, None if ad is None else view(ad)) for number, ad in jobs)
    return _page(shown, search)


def _page(candidates: Iterator[tuple[object, ClassAd | None]], search: SearchJobs) -> AdPage:
    text, constraint = search.text.casefold(), parse_constraint(search.selection.constraint)
    sifted = ((at, ad if ad is not None and _mentions(ad, text) else None) for at, ad in candidates)
    return fill_page(sifted, constraint, search, past_limit=True)


def _is_at(job: Job, stage: Stage | None) -> bool:
    return stage is None or (
        job.status is _STATUSES[stage]
        and (job.proc in job.cluster.failed) == (stage is Stage.FAILED)
    )


def _mentions(ad: ClassAd, text: str) -> bool:
    return not text or any(_has(ad.lookup(key), text) for key in _SEARCHED)


def _has(value: object, text: str) -> bool:
    return isinstance(value, str) and text in value.casefold()
