"""Negotiators: the real cores and log in simulated shells, with seats that cannot be relied on."""

from collections import Counter

from kuntur_bus.errors import DeposedError
from kuntur_negotiator.core import Core
from kuntur_negotiator.scout import Scout
from kuntur_negotiator.settings import Settings
from kuntur_proto.subjects import ADS, NEGOTIATOR, Principal
from tests.simulation.storage import Disk, SimulatedLog
from tests.simulation.world import Process


class Negotiator(Process):
    def __init__(self, world, disks, config):
        super().__init__(world, Principal(*NEGOTIATOR))
        self._settings = Settings.read(config)
        self._log = SimulatedLog(self, disks, compact_after_bytes=2000)
        self.core = Scout(self._settings, self.id)
        self.epoch = 0
        self.counts = Counter()
        self.addresses = [ADS]
        self.every_tick(self._on_tick)
        self.spawn(self._unless_deposed(self._take_steps()))

    def receive(self, sender, message, reply_to):
        self.core.on_message(sender, message, self.clock.now())
        self.wake()

    def on_reconnect(self):
        self.core.on_reconnect()

    def lead(self):
        self.after(0, lambda: self.spawn(self._unless_deposed(self._take_over())))

    def see(self, peers):
        if self.epoch:
            self.core.set_peers(peers)
            self.wake()

    async def _unless_deposed(self, work):
        try:
            await work
        except DeposedError:
            self.crash("finds that it is deposed")

    async def _take_over(self):
        recovery = await self._log.take_over()
        books = recovery.entries[-1] if recovery.entries else recovery.snapshot
        self.epoch = recovery.epoch
        self.tell(f"leads as epoch {self.epoch}")
        lookout, now = self.core.lookout, self.clock.now()
        self.core = Core(self._settings, lookout, books, self.epoch, now, self.id)
        self.addresses = [ADS, NEGOTIATOR]
        self.wake()

    async def _take_steps(self):
        await self.sleep(0)
        while True:
            step = self.core.take_step(self.clock.now())
            self.counts += step.counts
            if step.books is not None:
                await self._log.append(step.books)
                if self._log.wants_snapshot:
                    await self._log.compact(await self._log.shelve(step.books, self._log.last))
            for instance, letter in step.letters:
                self.world.send(self, NEGOTIATOR, letter, instance=instance)
            self.send_all(step.messages)
            if not step.more:
                await self.woken()

    def _on_tick(self):
        self.core.on_tick(self.clock.now())
        self.wake()


class Negotiators:
    """Each learns late of who has come and gone, and that it no longer has the seat."""

    def __init__(self, world, config, count):
        self.count = count
        self.everyone = []
        self.leader = None
        self._world, self._config = world, config
        self._disks = Disk("usage"), Disk("accounts")
        self._led = set()
        self.supervise()

    @property
    def living(self):
        return [one for one in self.everyone if one.alive]

    def supervise(self):
        while len(self.living) < self.count:
            self.everyone.append(Negotiator(self._world, self._disks, self._config))
        if not (self.leader and self.leader.alive):
            self.usurp()
        peers = [one.id for one in self.living]
        for one in self.living:
            one.after(self._world.random.uniform(0.1, 1), lambda one=one: one.see(peers))

    def crash_one(self):
        if self.living:
            self._world.random.choice(self.living).crash()

    def usurp(self):
        """The leader, if it lives, goes on for a while."""
        if not (scouts := [one for one in self.living if one not in self._led]):
            self.everyone.append(Negotiator(self._world, self._disks, self._config))
        if old := self.leader:
            old.after(self._world.random.uniform(0, 30), lambda: old.crash("has lost its seat"))
        self.leader = self._world.random.choice(scouts or self.everyone[-1:])
        self._led.add(self.leader)
        self.leader.lead()

    def upset(self):
        self._world.random.choice([self.crash_one, self.usurp, self._freeze, self._scale])()

    def _freeze(self):
        if self.living:
            frozen = self._world.random.choice(self.living)
            frozen.pause(self._world.random.uniform(0, 10))
            if frozen is self.leader:
                self.usurp()

    def _scale(self):
        self.count = self._world.random.randint(1, 4)
        while len(self.living) > self.count:
            self.crash_one()
