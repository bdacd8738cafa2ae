"""The queue as bytes and back: snapshots, batches of records, and recovery from both."""

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from kuntur_bus.errors import RESTORE, DamagedStoreError
from kuntur_bus.log import Recovery
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.claims import Ended
from kuntur_proto.itinerary import Itinerary
from kuntur_proto.jobs import JobStatus
from kuntur_proto.wire import Message, WireError, as_it_is_now, decode, encode
from kuntur_schedd.copies.ledger import CopiesImage, CopyLedger
from kuntur_schedd.outbox import Item, Outbox
from kuntur_schedd.queue import Changes, Cluster, Job, Queue, Remembered, Run, split_changes
from kuntur_schedd.records import CopySeen, Record, RouterChanged, RunAssigned
from kuntur_schedd.spool.ledger import Ledger, LedgerImage
from kuntur_schedd.transitions import apply

T = TypeVar("T")


class ClusterImage(Message, frozen=True):
    id: int
    owner: str
    global_id: str
    size: int
    unarchived: int
    jobs: AdTable
    procs: list[int]
    statuses: list[JobStatus]
    changes: dict[int, tuple[ClassAd, tuple[str, ...]]]
    behind_frontier: int = 0
    has_rules: bool = False
    failed: tuple[int, ...] = ()
    may_be_grid: bool = False
    itineraries: tuple[tuple[Itinerary, list[int]], ...] = ()
    """Each with the procs that share it."""
    same_changes: dict[int, list[int]] = {}  # noqa: RUF012
    """By a proc in `changes`: the later ones that share them."""


class RunImage(Message, frozen=True):
    assigned: RunAssigned
    started: bool
    stop_reason: str | None
    staged: Ended | None
    turns: int = 0
    seen: CopySeen | None = None
    stop_fast: bool = False


class QueueImage(Message, frozen=True):
    last_cluster: int
    last_run: int
    last_number: int
    clusters: list[ClusterImage]
    runs: list[RunImage]
    answers: dict[str, Remembered]
    outbox: dict[str, list[Item]]
    spool: LedgerImage | None = None
    router: RouterChanged = RouterChanged(0.0)
    copies: CopiesImage | None = None
    visited: tuple[tuple[str, ...], ...] = ()


def encode_records(records: list[Record]) -> bytes:
    return encode(records)


def encode_queue(queue: Queue) -> bytes:
    return freeze(queue)()


def freeze(queue: Queue) -> Callable[[], bytes]:
    """Quickly notes how the queue is now. The function encodes that, while the queue goes on."""
    clusters = [_freeze_cluster(cluster) for cluster in queue.clusters.values()]
    image = QueueImage(
        queue.last_cluster,
        queue.last_run,
        queue.outbox.last_number,
        [],
        [
            RunImage(r.assigned, r.started, r.stop_reason, r.staged, r.turns, r.seen, r.stop_fast)
            for r in queue.runs.values()
        ],
        dict(queue.answers),
        {reader: list(items) for reader, items in queue.outbox.pending.items()},
        spool=as_it_is_now(queue.spool.image()),
        router=queue.router,
        copies=as_it_is_now(queue.copies.image()),
        visited=queue.visited,
    )
    return lambda: encode(replace(image, clusters=[_cluster_image(*c) for c in clusters]))


def recover(name: str, recovery: Recovery, followed: Queue | None = None) -> Queue:
    """`followed` is what the same log's last recovery gave."""
    try:
        if recovery.continues:
            assert followed is not None
            queue = followed
        elif recovery.snapshot is None:
            queue = Queue(name)
        else:
            queue = _queue(name, decode(recovery.snapshot, QueueImage))
        for entry in recovery.entries:
            for record in decode(entry, list[Record]):
                apply(queue, record)
            queue.outbox.fresh.clear()
    except WireError as error:
        raise DamagedStoreError(
            f"the stored queue of {name} cannot be read: {error}. Was it written by a later Kuntur?"
        ) from None
    except (LookupError, AssertionError, AttributeError, ArithmeticError, ValueError) as error:
        raise DamagedStoreError(
            f"the stored queue of {name} has a record that does not fit the rest ({error!r}); "
            f"{RESTORE}"
        ) from error
    return queue


_Frozen = tuple[ClusterImage, list[Job], list[Changes | None], list[Itinerary | None]]


def _freeze_cluster(cluster: Cluster) -> _Frozen:
    """A job's proc and row never change, and its changes and itinerary are only ever replaced."""
    jobs = list(filter(None, cluster.jobs))
    image = ClusterImage(
        cluster.id,
        cluster.owner,
        cluster.global_id,
        len(cluster.jobs),
        cluster.unarchived,
        AdTable(cluster.shared, cluster.columns, []),
        [],
        [job.status for job in jobs],
        {},
        len(cluster.jobs) - cluster.frontier,
        cluster.has_rules,
        tuple(sorted(cluster.failed)),
        cluster.may_be_grid,
    )
    return image, jobs, [job.changes for job in jobs], [job.itinerary for job in jobs]


def _cluster_image(
    image: ClusterImage,
    jobs: list[Job],
    changes: list[Changes | None],
    itineraries: list[Itinerary | None],
) -> ClusterImage:
    procs = [job.proc for job in jobs]
    shared = _sharers(procs, changes)
    return replace(
        image,
        jobs=AdTable(image.jobs.shared, image.jobs.columns, [job.row for job in jobs]),
        procs=procs,
        changes={sharers[0]: split_changes(same) for same, sharers in shared},
        same_changes={sharers[0]: sharers[1:] for _, sharers in shared if len(sharers) > 1},
        itineraries=tuple(_sharers(procs, itineraries)),
    )


def _sharers(procs: list[int], values: Iterable[T | None]) -> list[tuple[T, list[int]]]:
    found: dict[int, tuple[T, list[int]]] = {}
    for proc, value in zip(procs, values, strict=True):
        if value is not None:
            found.setdefault(id(value), (value, []))[1].append(proc)
    return list(found.values())


def _queue(name: str, image: QueueImage) -> Queue:
    pending = {reader: deque(items) for reader, items in image.outbox.items()}
    queue = Queue(
        name,
        last_cluster=image.last_cluster,
        last_run=image.last_run,
        answers=OrderedDict(image.answers),
        outbox=Outbox(image.last_number, pending),
        spool=Ledger.restore(image.spool or LedgerImage()),
        router=image.router,
        copies=CopyLedger.restore(image.copies or CopiesImage()),
        visited=image.visited,
    )
    for cluster in image.clusters:
        queue.add_cluster(_cluster(cluster))
    for run in image.runs:
        job = queue.job(run.assigned.job)
        assert job is not None
        job.run = Run(run.assigned, job, run.started, run.stop_reason, run.staged, run.turns)
        job.run.stop_fast = run.stop_fast
        job.run.seen = run.seen
        queue.runs[run.assigned.run] = job.run
    queue.replay_work = queue.size
    return queue


def _cluster(image: ClusterImage) -> Cluster:
    table = image.jobs
    cluster = Cluster(image.id, image.owner, table.shared, table.columns, image.global_id)
    cluster.unarchived = image.unarchived
    cluster.frontier = image.size - image.behind_frontier
    cluster.has_rules, cluster.failed = image.has_rules, set(image.failed)
    cluster.may_be_grid = image.may_be_grid
    cluster.jobs = [None] * image.size
    itineraries = {proc: shared for shared, procs in image.itineraries for proc in procs}
    changes: dict[int, Changes] = {}
    for proc, (kept, dropped) in image.changes.items():
        sharing = (proc, *image.same_changes.get(proc, ()))
        changes |= dict.fromkeys(sharing, dict(kept.items()) | dict.fromkeys(dropped))
    for proc, row, status in zip(image.procs, table.rows, image.statuses, strict=True):
        job = Job(cluster, proc, row, status, changes.get(proc), None, itineraries.get(proc))
        cluster.jobs[proc] = job
    return cluster
