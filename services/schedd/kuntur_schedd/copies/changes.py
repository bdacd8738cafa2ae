"""How records change the ledger of copies. A part of `transitions`."""

from kuntur_classad import ClassAd
from kuntur_proto.copies import CopyOutputs
from kuntur_schedd import attributes
from kuntur_schedd.copies.ledger import End, Entry, Source
from kuntur_schedd.queue import Job, Queue
from kuntur_schedd.records import (
    CopiesForgotten,
    CopiesPlaced,
    CopyRecord,
    GuestAllowed,
    OutputsSpooled,
    SessionOpened,
)


def apply(queue: Queue, record: CopyRecord) -> None:
    ledger = queue.copies
    match record:
        case SessionOpened():
            ledger.last_session += 1
            ledger.sources.setdefault(record.source, Source(record.fence)).fence = record.fence
        case CopiesPlaced():
            for job, run in zip(queue.clusters[record.cluster].live(), record.runs, strict=True):
                ledger.add(record.source, run, Entry(job.id, attributes.starts(job.ad())))
        case CopiesForgotten():
            for run in record.runs:
                entry = ledger.drop(record.source, run)
                if entry.outputs and entry.job.cluster in queue.spool.sandboxes:
                    fetched = tuple(outputs.run for outputs in entry.outputs)
                    queue.spool.on_fetched(entry.job.cluster, fetched, log_mark=0)
        case GuestAllowed() if record.owners:
            ledger.guests[record.name] = record.owners
            kept = {owner: uid for owner, uid in ledger.uids.items() if owner not in record.owners}
            ledger.uids = kept | record.uids
        case GuestAllowed():
            ledger.guests.pop(record.name, None)


def on_outputs_spooled(queue: Queue, record: OutputsSpooled) -> None:
    run = queue.runs[record.run]
    if run.staged and (entry := queue.copies.entry(run.job.id)):
        entry.outputs += (CopyOutputs(run.number, record.bundle.parts, run.staged.outputs),)


def on_job_left(queue: Queue, job: Job, own: ClassAd, dropped: tuple[str, ...]) -> None:
    if entry := queue.copies.entry(job.id):
        entry.end = End(job.cluster.shared, own.copy(), dropped)
