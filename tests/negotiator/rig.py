"""A negotiator's core, with ads and demand handed to it directly."""

from collections import Counter

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr
from kuntur_config import load_files
from kuntur_negotiator.core import Core
from kuntur_negotiator.settings import Settings
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Demand, ExplainShape, Offers, ShapeDemand
from kuntur_proto.subjects import Principal, Role

NOW = Now(1_900_000_000.0, 1.0)
WHOLE = Position("boot", 1, whole=True)
FITS = " && ".join(f"TARGET.Request{name} <= MY.{name}" for name in ("Cpus", "Memory", "Disk"))


def slot(cpus, **more):
    amounts = {"Cpus": cpus, "Memory": 1000 * cpus, "Disk": 10**6}
    state = {"State": "Unclaimed", "PartitionableSlot": True, "Requirements": Expr(FITS)}
    return ClassAd(amounts | state | more)


def job(user="one", **more):
    requests = {"RequestCpus": 1, "RequestMemory": 1, "RequestDisk": 1}
    return ClassAd(requests | {"User": f"{user}@site", "Requirements": True} | more)


class Rig:
    def __init__(self, slots, files=(), **knobs):
        environ = {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        config = load_files(files, environ=environ | {"_CONDOR_UID_DOMAIN": "site"})
        self.core = Core(Settings.read(config), None, 1, NOW)
        for number, ad in enumerate(slots):
            ad["Name"] = name = f"slot1@node{number}"
            update = AdUpdate(WHOLE, 900, (AdChange(name, ad),))
            self.core.on_message(Principal(Role.STARTD, f"node{number}"), update, NOW)

    def offers(self, wanted, schedd="queue"):
        """`wanted` holds pairs of a job and a count. A shape's id is its place there."""
        shapes = tuple(ShapeDemand(id, n, JobId(1, id), ad) for id, (ad, n) in enumerate(wanted))
        reads = self.core.market.supply.reads
        demand = Demand(WHOLE, 60, 1, (1, 0), shapes=shapes, shaped_by=reads)
        self.core.on_message(Principal(Role.SCHEDD, schedd), demand, NOW)
        offers, more = [], True
        while more:
            step = self.core.take_step(NOW)
            offers += [o for _, m in step.messages if isinstance(m, Offers) for o in m.offers]
            more = step.more
        return offers

    def granted(self, wanted, schedd="queue"):
        """How many jobs of each shape are offered a slot."""
        counts = Counter()
        for offer in self.offers(wanted, schedd):
            counts[offer.shape] += offer.count
        return [counts[id] for id in range(len(wanted))]

    def why(self, shape, machine=None):
        return self.core.explain(ExplainShape("queue", shape, machine), NOW)
