"""A schedd: the real core, log and committer in a simulated shell."""

from kuntur_bus.errors import DeposedError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_schedd.committer import Committer
from kuntur_schedd.core import Core
from kuntur_schedd.outbox import EVENTS, HISTORY
from kuntur_schedd.snapshot import recover
from kuntur_schedd.step import Publish
from tests.simulation.storage import SimulatedStream
from tests.simulation.world import Process

NAME = "queue"


def open_log(process, disks):
    """With small chunks and frequent snapshots, so that crashes fall inside both."""
    streams = [SimulatedStream(disk, process) for disk in disks]
    return Log(*streams, Chunker(process.id, chunk_bytes=1500), compact_after_bytes=20_000)


class Schedd(Process):
    def __init__(self, world, ledger, disks, settings):
        super().__init__(world, Principal(Role.SCHEDD, NAME))
        self.core = None
        self._ledger = ledger
        self._owed = []
        self.tell("starts")
        self.spawn(self._run(open_log(self, disks), settings))

    def receive(self, sender, message, reply_to):
        self.core.on_message(sender, message, reply_to, self.clock.now())
        self.wake()

    async def _run(self, log, settings):
        acknowledged = sorted(self._ledger.acknowledged)
        try:
            recovery = await log.take_over()
            queue = recover(NAME, recovery)
            self.tell(f"has taken over as epoch {recovery.epoch}, with runs {list(queue.runs)}")
            self._ledger.check_recovered(queue, acknowledged)
            self.epoch = recovery.epoch
            self._ledger.epoch = max(self._ledger.epoch, self.epoch)
            self.core = Core(queue, settings, recovery.epoch, self.clock.now())
            committer = Committer(self.core, log, self.spawn)
            self.addresses = [Address(Role.SCHEDD, NAME), Address(Role.SCHEDD)]
            self.every_tick(self._on_tick)
            while True:
                self.core.dispatch.agenda.work(self.clock.now)
                self._perform(await committer.commit(self.clock.now()))
                await self.woken()
        except DeposedError:
            self.crash("finds that it is deposed")

    def _on_tick(self):
        self.core.on_tick(self.clock.now())
        self.wake()

    def _perform(self, step):
        self.send_all(step.messages)
        for inbox, message in step.replies:
            self.world.carry(self, inbox.user, lambda message=message: message, inbox)
        for chore in step.chores:
            if isinstance(chore, Publish):
                self.after(self.world.random.random(), lambda chore=chore: self._published(chore))
        if step.owed:
            self._owed += step.owed
            self.after(0.2, self._deliver)

    def _published(self, chore):
        self.core.on_published(chore.result.run, None, self.clock.now())
        self.wake()

    def _deliver(self):
        owed, self._owed = self._owed, []
        for reader, item in owed:
            if reader == EVENTS:
                self.tell(f"announces {item.job} {type(item.detail).__name__}")
                self._ledger.on_event(item)
            elif reader == HISTORY:
                self._ledger.on_departure(item)
            self.core.on_delivered(reader, item.number)
