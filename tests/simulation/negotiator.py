"""A negotiator: the real core in a simulated shell."""

from kuntur_negotiator.core import Core
from kuntur_proto.subjects import ADS, NEGOTIATOR, Principal
from tests.simulation.world import Process


class Negotiator(Process):
    def __init__(self, world):
        super().__init__(world, Principal(*NEGOTIATOR))
        self.core = Core(self.id)
        self.addresses = [ADS, NEGOTIATOR]
        self.every_tick(self._on_tick)

    def receive(self, sender, message, reply_to):
        self.core.on_message(sender, message, self.clock.now())
        self.send_all(self.core.take_step(self.clock.now()).messages)

    def _on_tick(self):
        self.core.on_tick(self.clock.now())
        self.send_all(self.core.take_step(self.clock.now()).messages)
