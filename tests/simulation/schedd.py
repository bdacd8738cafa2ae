"""A schedd: the real core, log and committer in a simulated shell."""

from kuntur_bus.errors import DeposedError
from kuntur_proto.commands import Act, Submit
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_schedd.committer import Committer
from kuntur_schedd.core import Core
from kuntur_schedd.outbox import EVENTS, HISTORY
from kuntur_schedd.snapshot import recover
from kuntur_schedd.step import Publish
from kuntur_startd.instructions import RunKey
from tests.simulation.ledger import HOME
from tests.simulation.storage import SimulatedLog
from tests.simulation.world import Process


class Schedd(Process):
    def __init__(self, world, ledger, disks, settings, name=HOME):
        super().__init__(world, Principal(Role.SCHEDD, name))
        self.name = name
        self.core = None
        self.epoch = 0
        self._ledger = ledger
        self._owed = []
        self._answers = []
        self.tell("starts")
        self.spawn(self._run(SimulatedLog(self, disks, compact_after_bytes=20_000), settings))

    def receive(self, sender, message, reply_to):
        if isinstance(message, Submit | Act):
            self.spawn(
                self._obey(self.core.commands.obey(sender, message, self.clock.now), reply_to)
            )
        else:
            self.core.on_message(sender, message, reply_to, self.clock.now())
            self.wake()

    def on_reconnect(self):
        self.core.on_reconnect(self.clock.now())

    async def _obey(self, work, inbox):
        """Wherever a long command may be interrupted, it is."""
        try:
            pause = next(work)
            while True:
                self.wake()
                await self.sleep(self.world.random.choice([0.001, 0.02, 0.3]))
                pause = work.send(pause and pause())
        except StopIteration as done:
            self._answers.append((inbox, done.value))
        self.wake()

    async def _run(self, log, settings):
        try:
            recovery = await log.take_over()
            queue, self.epoch = recover(self.name, recovery), recovery.epoch
            self.tell(f"has taken over as epoch {self.epoch}, with runs {list(queue.runs)}")
            if auditor := self._ledger.auditors.get(self.name):
                auditor.check_recovered(queue, self.epoch)
            self.core = Core(queue, settings, self.epoch, self.clock.now())
            committer = Committer(self.core, log, self.spawn)
            self.addresses = [Address(Role.SCHEDD, self.name), Address(Role.SCHEDD)]
            self.every_tick(self._on_tick)
            while True:
                self.core.dispatch.agenda.work(self.clock.now)
                answers, self._answers = self._answers, []
                step = await committer.commit(self.clock.now())
                step.replies += answers
                self._perform(step)
                await self.woken()
        except DeposedError:
            self.crash("finds that it is deposed")

    def _on_tick(self):
        if self.world.bus_is_away:
            self.core.desk.excuse_silence()
        self.core.on_tick(self.clock.now())
        self.wake()

    def _perform(self, step):
        self.send_all(step.messages)
        for inbox, message in step.replies:
            self.world.reply(self, inbox, message)
        for chore in step.chores:
            self.after(self.world.random.random(), lambda chore=chore: self._do(chore))
        if step.owed:
            self._owed += step.owed
            self.after(0.2, self._deliver)

    def _do(self, chore):
        if isinstance(chore, Publish):
            result = chore.result
            self._ledger.on_published(RunKey(self.name, result.claim, result.run), chore.ad)
            self.core.on_published(result.run, None, self.clock.now())
            self.wake()
        else:
            self._ledger.staged.pop(RunKey(self.name, chore.claim, chore.run), None)

    def _deliver(self):
        owed, self._owed = self._owed, []
        for reader, item in owed:
            if reader == EVENTS:
                self.tell(f"announces {item.job} {type(item.detail).__name__}")
                self._ledger.on_event(self.name, item)
            elif reader == HISTORY:
                self._ledger.on_departure(self.name, item)
            self.core.on_delivered(reader, item.number)
