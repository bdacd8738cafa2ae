"""How records change the spool's ledger. A part of `transitions`."""

from kuntur_pool.manifest import FILE_ATTRIBUTES
from kuntur_proto.events import JobCheckpointed
from kuntur_proto.spool import CHECKPOINT_NUMBER, SpooledOutputs
from kuntur_schedd.queue import Cluster, Job, Queue
from kuntur_schedd.records import Checkpointed, OutputsSpooled, Spooled, SpoolFetched, SpoolSwept
from kuntur_schedd.spool.ledger import Checkpoint, Sandbox


def open_sandbox(queue: Queue, cluster: Cluster, spooled: Spooled) -> None:
    index = {(path, name): (first, end) for path, name, first, end in spooled.index}
    queue.spool.open_sandbox(cluster.id, Sandbox(cluster.owner, spooled.bundle, index))


def keep_checkpoint(queue: Queue, job: Job, record: Checkpointed) -> JobCheckpointed:
    earlier = queue.spool.checkpoints.get(job.id)
    count = earlier.count + 1 if earlier else 1
    checkpoint = Checkpoint(job.cluster.owner, record.run, record.number, record.bundle, count)
    queue.spool.keep_checkpoint(job.id, checkpoint)
    job.change({CHECKPOINT_NUMBER: count - 1, "JobLastCheckpointTime": int(record.at)})
    return JobCheckpointed(count - 1, record.bundle.size_bytes)


def on_job_left(queue: Queue, job: Job, at: float) -> None:
    if queue.spool.checkpoints or queue.spool.sandboxes:
        queue.spool.on_job_left(job.id, last=not job.cluster.statuses.total(), at=at)


def apply(queue: Queue, record: OutputsSpooled | SpoolFetched | SpoolSwept) -> None:
    match record:
        case OutputsSpooled(run=number, bundle=bundle):
            run = queue.runs[number]
            assert run.staged is not None
            ad, names = run.ad(), run.staged.outputs
            # The job's own ad is soon only in history, which may forget it.
            places = ad.project(sorted(ad.references(FILE_ATTRIBUTES).my))
            queue.spool.keep_outputs(
                SpooledOutputs(run.job.id, number, places, names, bundle.parts, bundle.size_bytes)
            )
        case SpoolFetched():
            queue.spool.on_fetched(record.cluster, record.runs, record.log_mark)
        case SpoolSwept():
            for cluster in record.expired:
                queue.spool.on_expired(cluster, record.at)
