"""A collector: the real catalog in a simulated shell. Replicas all hear every ad."""

from kuntur_classad import ClassAd
from kuntur_collector.catalog import Catalog
from kuntur_proto.ads import AdUpdate, Resend
from kuntur_proto.events import AdArrived, AdExpired, AdWithdrawn
from kuntur_proto.sites import SiteNews
from kuntur_proto.subjects import ADS, COLLECTOR, Address, Principal, Role
from tests.simulation.world import Process


class Collector(Process):
    def __init__(self, world, config):
        super().__init__(world, Principal(*COLLECTOR))
        self.catalog = Catalog(config)
        self.addresses = [ADS]
        self._announced = set()
        self.every_tick(lambda: self._follow_up(self.catalog.on_tick(self.clock.now())))
        self.on_reconnect()

    def listed(self):
        """What `kuntur status` would be given."""
        return {ad.string("Name"): ad for _, ad in self.catalog.ads(None, None)}

    def receive(self, sender, message, reply_to):
        now = self.clock.now()
        match message:
            case AdUpdate():
                self._follow_up(self.catalog.on_update(sender, message, now))
            case SiteNews():
                self._follow_up(self.catalog.on_site_news(message, now))
            case Resend():
                self.catalog.board.retell()
                self._follow_up([])

    def advertise(self, sender, ad):
        self._follow_up(self.catalog.advertise(sender, ad, self.clock.now())[1])

    def on_reconnect(self):
        self.send_all((Address(role), Resend()) for role in (Role.STARTD, Role.SCHEDD, Role.ADS))

    def _follow_up(self, announcements):
        for name, detail in announcements:
            if isinstance(detail, AdArrived | AdExpired | AdWithdrawn):
                is_news = (name in self._announced) != isinstance(detail, AdArrived)
                self.world.require(is_news, f"{self.id} repeats {type(detail).__name__} of {name}")
                self._announced ^= {name}
        now = self.clock.now()
        for sender in self.catalog.mirror.follower.to_ask(now.mono):
            self.world.send(self, Address(*sender), Resend())
        if news := self.catalog.board.take_news(now):
            self.world.send(self, ADS, news)


class Site:
    """It advertises to any one collector, from which the others must learn of it."""

    def __init__(self, world, *, advertises):
        self.ad = None
        self.is_changing = True
        self._world = world
        if advertises:
            world.after(0, self._advertise)

    def _advertise(self):
        world = self._world
        if self.is_changing:
            load = world.random.randrange(100)
            self.ad = ClassAd({"Name": "site", "GridResource": "kuntur far", "IdleJobs": load})
        if collectors := [process for process in world.processes if isinstance(process, Collector)]:
            collector, ad = world.random.choice(collectors), self.ad.copy()
            collector.after(0, lambda: collector.advertise(Principal(Role.ROUTER, "site"), ad))
        world.after(8, self._advertise)
