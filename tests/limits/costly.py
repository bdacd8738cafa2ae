"""Jobs that are costly to match, and a negotiator with a clock that only its work moves."""

from kuntur_bus.clock import Now
from kuntur_classad import Expr
from kuntur_negotiator.step import WORK
from kuntur_proto.ads import Position
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Demand, Offers, ShapeDemand
from kuntur_proto.subjects import Principal, Role
from tests.negotiator.rig import NOW, Rig, job, slot


def ladder(rungs, first="TARGET.Mips"):
    """`Heavy` is 2 ** rungs times the first, and takes 11 steps for each of those."""
    ad = {"a0": Expr(f"int({first})")}
    ad |= {f"a{n}": Expr(f"int(a{n - 1} + a{n - 1})") for n in range(1, rungs + 1)}
    return ad | {"Heavy": Expr(f"a{rungs}")}


def kinds(rungs):
    """By name, the attributes that make the nth job costly. Only its rank lets it match."""
    heavy = ladder(rungs)
    unmet = {"Requirements": Expr("TARGET.Mips < 0")}
    return {
        "requirements": lambda n: heavy | {"Requirements": Expr(f"Heavy < -{n}")},
        "rank": lambda n: heavy | {"Rank": Expr(f"Heavy + {n}")},
        "request": lambda n: heavy | {"RequestMemory": Expr(f"Heavy + {10**6 + n}")},
        "read by START": lambda n: heavy | {"Project": Expr(f"-Heavy - {n}")},
        "regexp": lambda n: {
            "Requirements": Expr(f'regexp("(.|.){{0,17}}{n}[^b]b", strcat(Name, Name, "{n}b"))')
        },
        "random": lambda n: heavy | {"Requirements": Expr(f"Heavy < random() - {n + 1}")},
        "endless": lambda n: {"s": f"eval(s) + {n}", "Requirements": Expr("eval(s)")},
        "many names": lambda n: {
            "Requirements": Expr(" || ".join(f"TARGET.x{n}_{i}" for i in range(500)))
        },
        "each slot": lambda n: {"Requirements": Expr(f'strcat(Name, "{n}") == "x"')},
        "broken": lambda n: unmet | {"Rank": Expr(f"{n} +")},
    }


def distinct_slots(count):
    for number in range(count):
        ad = slot(4, Mips=1000 + number)
        ad["Requirements"] = Expr(f"({ad['Requirements']}) && (TARGET.Project ?: 0) >= 0")
        yield ad


class PacedRig(Rig):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.now = NOW
        self.offered = []

    def want(self, schedd, jobs):
        shapes = tuple(ShapeDemand(id, n, JobId(1, id), ad) for id, (ad, n) in enumerate(jobs))
        reads = self.core.market.supply.reads
        whole = Position("boot", 1, whole=True)
        demand = Demand(whole, 10**6, 1, (1, 0), shapes=shapes, shaped_by=reads)
        self.core.on_message(Principal(Role.SCHEDD, schedd), demand, self.now)

    def step(self):
        """Returns its work. If the negotiator has nothing more to do, time goes on to a tick."""
        step = self.core.take_step(self.now)
        for address, message in step.messages:
            if isinstance(message, Offers):
                self.offered += [(address.name, offer) for offer in message.offers]
        self.is_busy = step.more
        if not step.more:
            self.now = Now(self.now.wall + 0.5, self.now.mono + 0.5)
            self.core.on_tick(self.now)
        return step.counts[WORK]

    def offers_to(self, schedd):
        return [offer for name, offer in self.offered if name == schedd]

    def until_offered(self, schedd, most_steps):
        """Returns the work of each step."""
        work = []
        while not self.offers_to(schedd):
            assert len(work) < most_steps
            work.append(self.step())
        return work


def costly_jobs(make, count):
    return [(job("costly", **make(n)), 1) for n in range(count)]
