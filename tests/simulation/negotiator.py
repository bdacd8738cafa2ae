"""A negotiator: the real core and log in a simulated shell."""

from kuntur_bus.errors import DeposedError
from kuntur_negotiator.core import Core
from kuntur_negotiator.settings import Settings
from kuntur_proto.subjects import ADS, NEGOTIATOR, Principal
from tests.simulation.schedd import open_log
from tests.simulation.world import Process


class Negotiator(Process):
    def __init__(self, world, disks, config):
        super().__init__(world, Principal(*NEGOTIATOR))
        self.core = None
        self.spawn(self._run(open_log(self, disks), Settings.read(config)))

    def receive(self, sender, message, reply_to):
        self.core.on_message(sender, message, self.clock.now())
        self.wake()

    async def _run(self, log, settings):
        try:
            await self._serve(log, settings)
        except DeposedError:
            self.crash("finds that it is deposed")

    async def _serve(self, log, settings):
        recovery = await log.take_over()
        books = recovery.entries[-1] if recovery.entries else None
        self.core = Core(settings, books, recovery.epoch, self.clock.now())
        self.addresses = [ADS, NEGOTIATOR]
        self.every_tick(self._on_tick)
        while True:
            step = self.core.take_step(self.clock.now())
            if step.books is not None:
                await log.append(step.books)
            self.send_all(step.messages)
            if not step.more:
                await self.woken()

    def _on_tick(self):
        self.core.on_tick(self.clock.now())
        self.wake()
