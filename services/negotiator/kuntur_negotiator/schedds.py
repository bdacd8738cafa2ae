"""The negotiator's view of each schedd: its shapes, what it holds, and the offers it has."""

import math
from collections import Counter
from dataclasses import dataclass, field

from kuntur_classad import ClassAd, Expr
from kuntur_negotiator.matchmaker import ShapeKey, SlotKey
from kuntur_proto.jobs import JobId, Resources
from kuntur_proto.matching import Charge, Offer

_STEPS_PER_CHAR = 15


def expressions_of(job: ClassAd) -> list[Expr]:
    return list(job.expressions().values())


def steps_to_read(job: ClassAd) -> int:
    return _STEPS_PER_CHAR * sum([len(each.text) for each in expressions_of(job)])


@dataclass(slots=True, eq=False)
class Shape:
    key: ShapeKey
    schedd: "Schedd"
    ad: ClassAd
    submitter: str
    priority: int
    waiting_since: float
    """Since it was last offered anything."""
    user: str = ""
    """Whose work it counts as. A user may submit under any number of accounting groups."""
    for_site: bool = False
    """Its jobs are of the grid universe: they match sites, and no slot."""
    idle: int = 0
    first: JobId = field(default_factory=lambda: JobId(0, 0))
    offered: int = 0
    weight: float = 1.0
    """Of one of its jobs, as far as is known."""
    charge: Charge | None = None
    """As last diagnosed, if a machine that takes jobs could run it."""
    contends: bool = True
    """As last diagnosed: it could run if others made way."""
    barred: dict[SlotKey, float] = field(default_factory=dict)
    """The slots that are not offered to it, each until a time."""
    close_at: float = 0.0
    """When the claims that are in its way may next be closed."""
    refusals: int = 0
    refusal: str = ""
    reason: str = ""
    """As told to the schedd."""
    diagnosed_at: float | None = None
    renew_at: float = 0.0
    """Its reason stands at least until then."""
    reading_steps: int = 0
    """What it will take to parse its expressions, until they have been."""
    rests_until: float = 0.0
    """If it is costly."""
    culprit: str | None = None
    """What makes it costly, once that has been looked into."""
    is_scouted: bool = True
    """Another negotiator may be asked to try it."""
    is_watched: bool = False
    """The supply knows what it reads in slots."""
    _volatile: bool | None = None

    @property
    def volatile(self) -> bool:
        """False until it has been tried."""
        if self._volatile is None and not self.reading_steps:
            self._volatile = any(each.references().volatile for each in expressions_of(self.ad))
        return bool(self._volatile)

    @property
    def unserved(self) -> int:
        return max(0, self.idle - self.offered)


@dataclass(slots=True, eq=False)
class Offered:
    shape: Shape
    slot: SlotKey
    takes: Resources
    charge: Charge
    number: int
    """Of the message that carries it."""
    frees_slot_at: float | None
    """The slot is not kept for a schedd that does not answer, but the charge stands."""
    count: int = 0
    site: ClassAd | None = None


@dataclass(slots=True, eq=False)
class Schedd:
    name: str
    epoch: int = 0
    boot: str = ""
    doubted_at: float = -math.inf
    shaped_by: frozenset[str] = frozenset()
    is_heard: bool = False
    """Its shapes tell apart all that machines look at, so they are matched."""
    shapes: dict[int, Shape] = field(default_factory=dict)
    held: Counter[Charge] = field(default_factory=Counter)
    offers: dict[str, Offered] = field(default_factory=dict)
    claims: int = 0
    """Held or on offer."""
    max_claims: int | None = None
    confirmed: bool = False
    """It ignores earlier negotiators, so `held` and `offers` are all that it can be using."""
    silent_since: float | None = None
    sent: int = 0
    acknowledged: int = 0
    send_at: float = 0.0
    ask_at: float = 0.0
    allowances: dict[str, float] = field(default_factory=dict)
    news: bool = True
    """Whether there is something to tell it. What follows is that."""
    fresh: list[Offer] = field(default_factory=list)
    reasons: dict[int, str] = field(default_factory=dict)
