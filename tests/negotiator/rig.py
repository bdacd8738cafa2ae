"""A negotiator's core, with ads and demand handed to it directly."""

from collections import Counter, defaultdict

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr
from kuntur_config import load_files
from kuntur_negotiator.core import Core
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.scout import Scout
from kuntur_negotiator.settings import Settings
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Demand, ExplainShape, Offers, ShapeDemand
from kuntur_proto.scouting import Findings, Questions
from kuntur_proto.subjects import NEGOTIATOR, Principal, Role
from kuntur_proto.wire import decode_any, encode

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
    """`scouts` more negotiators hear the same ads, and answer the leader whenever it waits."""

    def __init__(self, slots, files=(), scouts=0, books=None, **knobs):
        environ = {f"_CONDOR_{name}": str(value) for name, value in knobs.items()}
        settings = Settings.read(
            load_files(files, environ=environ | {"_CONDOR_UID_DOMAIN": "site"})
        )
        self.core = Core(settings, Lookout(settings), books, 1, NOW, "leader")
        self.scouts = {f"scout{n}": Scout(settings, f"scout{n}") for n in range(scouts)}
        self.books = books
        self.counts = defaultdict(Counter)
        """By instance."""
        for number, ad in enumerate(slots):
            self.advertise(number, ad, [self.core, *self.scouts.values()])
        self.core.set_peers(self.scouts)
        self.settle()

    def advertise(self, number, ad, hearers, edition=1):
        ad["Name"] = name = f"slot1@node{number}"
        update = AdUpdate(Position("boot", edition, whole=True), 900, (AdChange(name, ad),))
        for core in hearers:
            core.on_message(Principal(Role.STARTD, f"node{number}"), update, NOW)

    def offers(self, wanted, schedd="queue"):
        """`wanted` holds pairs of a job and a count. A shape's id is its place there."""
        shapes = tuple(ShapeDemand(id, n, JobId(1, id), ad) for id, (ad, n) in enumerate(wanted))
        reads = self.core.market.supply.reads
        demand = Demand(WHOLE, 60, 1, (1, 0), shapes=shapes, shaped_by=reads)
        self.core.on_message(Principal(Role.SCHEDD, schedd), demand, NOW)
        return self.settle()

    def settle(self):
        """Takes steps until nobody has more to do, and returns the offers."""
        offers, due = [], {"leader": []}
        while due:
            name = next(iter(due))
            step = self.turn(name, due.pop(name))
            for addressee, letter in step.letters:
                due.setdefault(addressee, []).append(letter)
            if step.more:
                due.setdefault(name, [])
            offers += [o for _, m in step.messages if isinstance(m, Offers) for o in m.offers]
            self.books = step.books or self.books
            self.counts[name] += step.counts
        return offers

    def turn(self, name, letters):
        """Letters come and go as bytes."""
        core = self.scouts.get(name, self.core)
        for letter in letters:
            message = decode_any(letter, Questions | Findings)
            core.on_message(Principal(*NEGOTIATOR), message, NOW)
        step = core.take_step(NOW)
        step.letters = [(addressee, encode(message)) for addressee, message in step.letters]
        return step

    def granted(self, wanted, schedd="queue"):
        """How many jobs of each shape are offered a slot."""
        counts = Counter()
        for offer in self.offers(wanted, schedd):
            counts[offer.shape] += offer.count
        return [counts[id] for id in range(len(wanted))]

    def why(self, shape, machine=None):
        request = ExplainShape("queue", shape, machine)
        if self.core.prepare(request, NOW):
            self.settle()
        return self.core.explain(request, NOW)
