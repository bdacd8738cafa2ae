"""The collector's core: everyone's ads, who sent them and when."""

import heapq
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from kuntur_bus.ads import Changed, Mirror
from kuntur_bus.clock import Now
from kuntur_bus.pages import fill_page, parse_constraint
from kuntur_bus.sites import SiteBoard
from kuntur_classad import ClassAd, Expr, unparse
from kuntur_classad.values import fold_case
from kuntur_collector import sites
from kuntur_collector.index import Index
from kuntur_collector.updates import Mark, counted, with_hearsay
from kuntur_config import Config
from kuntur_proto.ads import AdUpdate, QueryAds
from kuntur_proto.commands import AdPage
from kuntur_proto.events import AdArrived, AdChanged, AdExpired, AdWithdrawn, Detail
from kuntur_proto.reasons import clip
from kuntur_proto.site_checks import check_site_ad
from kuntur_proto.sites import SEQUENCE, Advertised, PoolSurveyed, SiteNews, Updates, count_in
from kuntur_proto.subjects import Principal, Role, escape

Announcement = tuple[str, Detail]
_SAMPLED = 16
_WITHHELD = ("Owner", "Drained")
"""The states in which a slot takes no jobs. Of the others, the jobs' events tell."""


class _Heard(NamedTuple):
    """A sender's ads travel together, so they share this."""

    at: float
    mark: Mark | None
    updates: Updates


_NEVER = _Heard(0.0, None, Updates())


class Catalog:
    def __init__(self, config: Config) -> None:
        self.config = config
        self.mirror = Mirror()
        self.board = SiteBoard()
        self._heard: dict[Principal, _Heard] = {}
        self._index = Index()
        self._phases: dict[tuple[Principal, str], tuple[str, str]] = {}
        """Of the slots that are not dynamic."""
        self._stems: Counter[str] = Counter()
        """Of the names of the startds' ads."""

    def on_update(self, sender: Principal, update: AdUpdate, now: Now) -> list[Announcement]:
        before = self._heard.get(sender, _NEVER)
        mark = Mark(update.position.boot, update.position.number)
        self._heard[sender] = _Heard(now.wall, mark, counted(before.updates, before.mark, mark))
        return self._note(self.mirror.apply(sender, update, now.mono), AdWithdrawn)

    def on_site_news(self, news: SiteNews, now: Now) -> list[Announcement]:
        """Of what another collector was told."""
        stood = {record.name: bool(self.board.standing(record.name)) for record in news.records}
        self.board.hear(news, now)
        return [
            (name, AdWithdrawn("Machine") if before else AdArrived("Machine"))
            for name, before in stood.items()
            if before != bool(self.board.standing(name))
        ]

    def roll(self) -> frozenset[str]:
        sites = [f"site {escape(name)}" for name in self.board.records if self.board.standing(name)]
        return frozenset([*sites, *(who.token for who, ads in self.mirror.ads.items() if ads)])

    def advertise(
        self, sender: Principal, ad: ClassAd, now: Now
    ) -> tuple[Advertised, list[Announcement]]:
        for finding in check_site_ad(ad):
            if finding.severity == "error":
                raise sites.refusal(finding.message, finding.hint)
        name = ad.string("Name")
        sites.check_right(sender, name, self.config)
        if startd := self._startd_of(name):
            reason = f"{name} is the name of a slot of the startd {startd}"
            raise sites.refusal(reason, "give the site another Name")
        is_new, known = not self.board.standing(name), self.board.records.get(name)
        lifetime_s = self.config.integer("CLASSAD_LIFETIME")
        record = sites.advertised(known, ad, sender, lifetime_s, now)
        self.board.post(record)
        kept = None if record.ad is ad else count_in(record.ad, SEQUENCE)
        answer = Advertised(lifetime_s, kept)
        return answer, [(name, AdArrived("Machine"))] if is_new else []

    def withdraw(self, sender: Principal, name: str, now: Now) -> list[Announcement]:
        sites.check_right(sender, name, self.config)
        if (known := self.board.standing(name)) is None:
            reason = f"the pool has no site named '{name}'"
            raise sites.refusal(reason, "'kuntur status --sites' lists them")
        self.board.post(sites.withdrawn(known, now))
        return [(name, AdWithdrawn("Machine"))]

    def survey(self, schedd: str) -> PoolSurveyed:
        queues = {ad.string("Name"): ad for _, ad in self.ads("Scheduler", None)}
        if (queue := queues.get(schedd)) is None:
            known = ", ".join(queues) or "none"
            raise sites.refusal(f"the pool has no schedd named '{schedd}'; it has {known}")
        slots = [self.mirror.ads[sender][name] for sender, name in self._phases]
        return PoolSurveyed(
            _total(slots, "TotalSlotCpus"),
            _total([slot for slot in slots if slot.string("State") == "Unclaimed"], "Cpus"),
            queue.integer("TotalRunningJobs"),
            queue.integer("TotalIdleJobs"),
        )

    def on_tick(self, now: Now) -> list[Announcement]:
        expired = self.mirror.expire(now.mono)
        for change in expired:
            self._heard.pop(change.sender, None)
        announcements = self._note(expired, AdExpired)
        return announcements + [(name, AdExpired("Machine")) for name in self.board.expire(now)]

    def query(self, query: QueryAds, now: Now) -> AdPage:
        constraint = parse_constraint(query.constraint)
        if query.sample:
            return AdPage(fill_page(self._at_hand(query.my_type), constraint, query).ads)
        candidates = self.ads(query.my_type, query.cursor, constraint, now.wall)
        return fill_page(candidates, constraint, query, at=now.wall)

    def ads(
        self, my_type: str | None, after: str | None, hint: Expr | None = None, now: float = 0.0
    ) -> Iterator[tuple[str, ClassAd]]:
        """In the order of their names, each with the cursor that resumes after it.

        It may leave out those for which `hint` does not hold.
        """
        wanted = my_type and fold_case(my_type)
        of_type = Expr(f"MyType == {unparse(wanted)}") if wanted else None
        heap: list[tuple[str, Principal | None, str]] = [
            *self._index.candidates([each for each in (of_type, hint) if each], now)
        ]
        if wanted in (None, "machine"):
            heap += [(f"{name} site", None, name) for name in self.board.records]
        if after is not None:
            heap = [entry for entry in heap if entry[0] > after]
        heapq.heapify(heap)
        while heap:
            cursor, sender, name = heapq.heappop(heap)
            if sender is None:
                if record := self.board.standing(name):
                    yield cursor, sites.as_listed(record)
                continue
            ad, heard = self.mirror.ads[sender][name], self._heard[sender]
            if wanted is None or fold_case(ad.string("MyType")) == wanted:
                yield cursor, with_hearsay(ad, str(sender), heard.at, heard.updates)

    def _at_hand(self, my_type: str | None) -> Iterator[tuple[str, ClassAd]]:
        for sender, name in islice(self._phases, _SAMPLED):
            ad, heard = self.mirror.ads[sender][name], self._heard[sender]
            if not my_type or fold_case(ad.string("MyType")) == fold_case(my_type):
                yield name, with_hearsay(ad, str(sender), heard.at, heard.updates)

    def _startd_of(self, name: str) -> str | None:
        """Slots come and go, so all names that end in a startd's are its own."""
        name = name.lower()
        for sender in self.mirror.ads if _stem(name) in self._stems else ():
            is_slot = name.startswith("slot") and name.endswith(f"@{sender.name.lower()}")
            if sender.role is Role.STARTD and (
                is_slot or name in map(str.lower, self.mirror.ads[sender])
            ):
                return sender.name
        return None

    def _note(
        self, changes: list[Changed], departure: type[AdWithdrawn | AdExpired]
    ) -> list[Announcement]:
        announcements: list[Announcement] = []
        for change in changes:
            self._index.note(change)
            if (change.arrived or change.gone) and change.sender.role is Role.STARTD:
                stem = _stem(change.name.lower())
                self._stems[stem] += 1 if change.arrived else -1
                if not self._stems[stem]:
                    del self._stems[stem]
            # These come and go with their jobs, whose events tell of that.
            if change.ad.boolean("DynamicSlot") or change.ad.get("MyType") == "Submitter":
                self._phases.pop((change.sender, change.name), None)
                continue
            if change.arrived or change.gone:
                kind = departure if change.gone else AdArrived
                announcements.append((clip(change.name), kind(clip(change.ad.string("MyType")))))
            if turn := self._turn(change):
                announcements.append((clip(change.name), turn))
        return announcements

    def _turn(self, change: Changed) -> AdChanged | None:
        key, ad = (change.sender, change.name), change.ad
        before = self._phases.pop(key, None)
        if change.gone or change.sender.role is not Role.STARTD:
            return None
        self._phases[key] = phase = ad.string("State"), ad.string("Activity")
        if before is None or before == phase or not {before[0], phase[0]} & {*_WITHHELD}:
            return None
        texts = ad.string("MyType"), *phase, before[0], ad.string("DrainReason")
        return AdChanged(*map(clip, texts))


def _total(slots: list[ClassAd], name: str) -> int:
    """Within what a message can hold, whatever the startds claim."""
    return min(sum(max(slot.integer(name), 0) for slot in slots), 2**62)


def _stem(name: str) -> str:
    """What the names of a startd's slots have in common, or else the whole name."""
    return name.rpartition("@")[2]
