"""The sites as the negotiator sees them. A match takes nothing from a site, but is counted."""

import re

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.sites import SiteBoard
from kuntur_classad import ClassAd, Expr, unparse
from kuntur_negotiator.matchmaker import Matchmaker, Placement, SlotKey
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.supply import Supply
from kuntur_proto.jobs import Resources
from kuntur_proto.matching import MAX_WEIGHT
from kuntur_proto.sites import MANY_MATCHES, REST_S, TOTAL_CPUS, SiteNews, count_in

_NEEDED = re.compile(r"\$\$\(([A-Za-z_]\w*+)\)", re.ASCII)
_MAX_NEEDS = 20


def needed_by(job: ClassAd) -> list[str]:
    """The site's attributes that the job's grid resource uses without a default."""
    names = dict.fromkeys(_NEEDED.findall(job.string("GridResource")))
    return [name for name in names if name.upper() != "DOLLARDOLLAR"][:_MAX_NEEDS]


def with_needs(job: ClassAd) -> ClassAd:
    """A site that cannot fill in the job's grid resource could only get the job held."""
    needs = [f"TARGET.{name} =!= undefined" for name in needed_by(job)]
    if not needs or "Requirements" not in job:
        return job
    own = [] if job["Requirements"] is True else [f"({unparse(job['Requirements'])})"]
    return ClassAd({"Requirements": Expr(" && ".join(own + needs))}, parent=job)


def key_of(name: str) -> SlotKey:
    """No startd has this name."""
    return SlotKey("", name)


class Sites:
    def __init__(self, supply: Supply) -> None:
        self.board = SiteBoard()
        self.matchmaker = Matchmaker(supply.criteria, lambda *_: Resources())
        """The sites that are not resting."""
        self.ads: dict[str, ClassAd] = {}
        """With their matches so far."""
        self.resting: dict[str, tuple[float, float]] = {}
        """Those that take one match at a time: the edition that has had its own, and until when."""
        self.cpus = 0.0
        self._supply = supply
        self._volatile: set[str] = set()

    def ad(self, key: SlotKey) -> ClassAd:
        return self.ads[key.name]

    def called(self, name: str) -> str | None:
        return next((known for known in self.ads if known.lower() == name.lower()), None)

    def best(self, shape: Shape, now: Now) -> Placement | None:
        return self.matchmaker.best(shape.key, shape.ad, now.wall, shape.barred)

    def on_news(self, news: SiteNews, now: Now) -> bool:
        """Like the two that follow, returns whether anything has changed."""
        return self._review(self.board.hear(news, now))

    def on_tick(self, now: Now) -> bool:
        rested = [name for name, (_, until) in self.resting.items() if until <= now.mono]
        for name in rested:
            del self.resting[name]
        return self._review(rested + self.board.expire(now))

    def on_time_passed(self) -> bool:
        return self._review(sorted(self._volatile))

    def count_match(self, key: SlotKey, now: Now) -> None:
        record = self.board.records[key.name]
        self.board.post(replace(record, matches=record.matches + 1))
        if not self.ad(key).boolean(MANY_MATCHES):
            self.resting[key.name] = record.edition, now.mono + REST_S
        # It arrives anew, so sites of equal rank take turns.
        self.matchmaker.set_slot(key, None)
        self._publish(key.name)

    def _review(self, names: list[str]) -> bool:
        for name in names:
            self._publish(name)
            self._volatile.discard(name)
            if (ad := self.ads.get(name)) is not None:
                found = ad.references(n for n, value in ad.items() if isinstance(value, Expr))
                self._supply.learn(found.target, found)
                if found.volatile:
                    self._volatile.add(name)
        if names:
            sizes = (count_in(ad, TOTAL_CPUS) or 0 for ad in self.ads.values())
            self.cpus = min(sum(sizes), MAX_WEIGHT)
        return bool(names)

    def _publish(self, name: str) -> None:
        record = self.board.standing(name)
        if name in self.resting and not (record and record.edition == self.resting[name][0]):
            del self.resting[name]
        if record:
            self.ads[name] = record.current_ad()
        else:
            self.ads.pop(name, None)
        self.matchmaker.set_slot(key_of(name), None if name in self.resting else self.ads.get(name))
