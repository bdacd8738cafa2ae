"""Reads a schedd's log after every write, as a standby would, and checks what is committed."""

from collections import deque

from kuntur_bus.log import Log
from kuntur_bus.shelf import Bounds, Chunker
from kuntur_proto.jobs import JobStatus
from kuntur_proto.wire import encode
from kuntur_schedd.outbox import EVENTS, HISTORY
from kuntur_schedd.queue import Queue
from kuntur_schedd.snapshot import encode_queue, recover
from tests.simulation.ledger import HOME, origin
from tests.simulation.storage import Disk

ROUTE_MAX_JOBS = 2
_OVER = (JobStatus.COMPLETED, JobStatus.REMOVED)


class Auditor:
    def __init__(self, ledger, name):
        self.name = name
        self.disks = Disk(f"log of {name}"), Disk(f"snapshots of {name}")
        self.queue = Queue(name)
        """As committed. It has seen every record, and no snapshot."""
        self.unannounced = deque()
        self.copies = {}
        """The origin of each that the queue has ever had, by its own id."""
        self._ledger, self._require = ledger, ledger.world.require
        self._log = self._open_log()
        self._last_event = 0
        self._clusters = set()
        self._at_takeover = {}
        self._purged_below = 1
        self.disks[0].on_change, self.disks[1].on_change = self._on_write, self._on_snapshots
        ledger.auditors[name] = self

    def check_kept(self):
        owed = {item.job for item in self.queue.outbox.pending.get(HISTORY, ())}
        for job in self._ledger.acknowledged - self._ledger.history[HOME].keys() - owed:
            self._require(self.queue.job(job), f"{job} was acknowledged and is lost")

    def check_recovered(self, queue, epoch):
        same = encode_queue(queue) == self._at_takeover[epoch]
        self._require(same, f"{self.name} has recovered another queue than was committed")

    def check_announced(self, notice):
        """Of an event that is announced for the first time."""
        is_next = self.unannounced and encode(self.unannounced.popleft()) == encode(notice)
        self._require(is_next, f"event {notice.number} is not the next in the log of {self.name}")

    def has_caught_up(self, live):
        return encode_queue(live) == encode_queue(self.queue)

    def check_end(self):
        self._require(not self.unannounced, f"{self.name} has logged an event and not announced it")

    def live_copies(self):
        for job in self.queue.jobs():
            if job.id in self.copies and (job.run or job.status not in _OVER):
                yield self.copies[job.id]

    def _open_log(self):
        return Log(*map(_Peek, self.disks), Chunker("auditor"))

    def _on_write(self):
        recovery = _at_once(self._log.follow())
        self.queue = recover(self.name, recovery, self.queue)
        last = self.disks[0].last
        if not recovery.entries:
            if b"takeover" in self.disks[0].messages.get(last, b"")[-40:]:
                self._at_takeover[last] = encode_queue(self.queue)
            return
        for notice in self.queue.outbox.pending.get(EVENTS, ()):
            if notice.number > self._last_event:
                self._last_event = notice.number
                self.unannounced.append(notice)
        self._note_copies()
        if self.name == HOME:
            self.check_kept()
        self._check_copies()

    def _on_snapshots(self):
        if self._purged_below < self.disks[1].first:
            self._purged_below = self.disks[1].first
            afresh = recover(self.name, _at_once(self._open_log().follow()))
            same = encode_queue(afresh) == encode_queue(self.queue)
            self._require(same, f"{self.name} has lost something in a snapshot or a purge")

    def _note_copies(self):
        """They are known by their ads, and not by what the schedd has noted of them."""
        world = self._ledger.world
        for cluster in self.queue.clusters.values():
            if cluster.id not in self._clusters:
                self._clusters.add(cluster.id)
                for job in cluster.live():
                    if (self.name, job.id) != (HOME, source := origin(job.ad())):
                        self.copies[job.id] = source
                        world.tell(f"{self.name} has {job.id} as a copy of {source}")
                        world.tally["copies"] += 1

    def _check_copies(self):
        auditors, seen, routed = self._ledger.auditors, set(), 0
        for id in (id for auditor in auditors.values() for id in auditor.live_copies()):
            self._require(id not in seen, f"{id} has two live copies")
            seen.add(id)
            job = auditors[HOME].queue.job(id)
            is_away = job and job.run and job.run.assigned.handed
            is_given_up = id.cluster in self._ledger.abandoned and not (job and job.run)
            self._require(is_away or is_given_up, f"{id} has a live copy, and is not handed over")
            routed += bool(is_away and job.run.assigned.handed.route)
        self._require(routed <= ROUTE_MAX_JOBS, f"the route has {routed} live copies")


class _Peek:
    """A stream that is read in no time."""

    def __init__(self, disk):
        self.name, self._disk = disk.name, disk

    async def bounds(self):
        return Bounds(self._disk.first, self._disk.last)

    async def read(self, numbers):
        return [self._disk.messages.get(number) for number in numbers]


def _at_once(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as done:
        return done.value
    raise AssertionError("the log has waited for something other than its stream")
