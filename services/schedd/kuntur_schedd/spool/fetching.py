"""Handing a spooled cluster's outputs and user logs to their owner."""

import itertools
import time

from kuntur_bus import clock
from kuntur_bus.errors import RefusedError
from kuntur_pool.appending import text_of
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.spool import Download, Fetched, Gone, ListSpool, SpoolPage
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.queue import Queue
from kuntur_schedd.records import SpoolFetched
from kuntur_schedd.spool.books import Books
from kuntur_schedd.spool.ledger import Sandbox, outputs_name
from kuntur_schedd.spool.store import SpoolError, Store
from kuntur_schedd.userlog import passages

_PAGE_OUTPUTS = 200
_PAGE_EVENTS = 500
"""But a notice is not divided."""


def list_spool(queue: Queue, user: str, request: ListSpool) -> SpoolPage:
    """The logs come after the last outputs, so that they never announce what is not yet there."""
    cluster = request.cluster
    sandbox = queue.spool.sandboxes.get(cluster)
    if sandbox is None:
        if (at := queue.spool.expired.get(cluster)) is None:
            return SpoolPage()
        when = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(at))
        return SpoolPage(
            obstacle=f"what cluster {cluster} had in the spool was deleted at {when}, "
            "since it was not fetched within SPOOL_RETENTION"
        )
    if sandbox.owner != user:
        return SpoolPage(
            obstacle=f"only {sandbox.owner} can fetch the outputs of cluster {cluster}"
        )
    if cluster in queue.copies.origins:
        return SpoolPage(
            obstacle=f"the jobs of cluster {cluster} are copies, whose outputs their router fetches"
        )
    procs = None if request.procs is None else set(request.procs)
    waiting = (sandbox.outputs[run] for run in sorted(sandbox.outputs) if run > request.after_run)
    chosen = (outputs for outputs in waiting if procs is None or outputs.job.proc in procs)
    if outputs := tuple(itertools.islice(chosen, _PAGE_OUTPUTS)):
        return SpoolPage(outputs)
    notices, events = [], 0
    for notice in sandbox.notices:
        notices.append(notice)
        if (events := events + notice.count) >= _PAGE_EVENTS:
            break
    logs = {path: text_of(own) for path, own in passages(notices, queue.name).items()}
    return SpoolPage(logs=logs, log_mark=notices[-1].number if notices else 0)


async def download(queue: Queue, store: Store, user: str, request: Download) -> Message:
    def is_kept() -> bool:
        sandbox = _own_sandbox(queue, user, request.cluster)
        return sandbox is not None and request.run in sandbox.outputs

    try:
        if is_kept():
            return Parcel(await store.get(outputs_name(request.run), request.part))
    except SpoolError as error:
        if is_kept():
            raise RefusedError(Refusal(f"cannot read the schedd's spool: {error}")) from None
    return Gone()


async def forget(books: Books, user: str, fetched: Fetched) -> Stored:
    if _own_sandbox(books.queue, user, fetched.cluster):
        at = clock.now().wall
        books.record(SpoolFetched(at, fetched.cluster, fetched.runs, fetched.log_mark))
    await books.committed()
    return Stored()


def _own_sandbox(queue: Queue, user: str, cluster: int) -> Sandbox | None:
    """Not even an admin may fetch for another: the owner's ad would direct the admin's writes."""
    sandbox = queue.spool.sandboxes.get(cluster)
    if sandbox and sandbox.owner != user:
        raise RefusedError(Refusal(f"cluster {cluster} belongs to {sandbox.owner}"))
    return sandbox
