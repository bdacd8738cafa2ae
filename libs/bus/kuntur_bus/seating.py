"""The rules of seats, free of I/O: who is present, who holds what, and who is found gone.

The replicas of a service share one table, and change it by compare-and-set. Nothing in it expires
by itself, and no clocks are compared. An instance is struck off by another, which has watched it
stay silent for its whole timeout. Time in which the watcher could not read the table hardly counts,
so an outage of the bus unseats nobody.
"""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
from msgspec.structs import replace

from kuntur_proto.admin import Instance
from kuntur_proto.wire import Message

BEATS = 5
"""How often an instance with peers looks at the table within its timeout."""
_CLOCK_MARGIN = 0.9


class Member(msgspec.Struct, frozen=True, omit_defaults=True):
    instance: Instance
    home: str
    """Names its state directory, which only one living process can have."""
    timeout_s: float
    beat: int = 0
    offers: tuple[str, ...] = ()
    """The seats that it would take a share of."""


class Table(Message, frozen=True, tag="seats"):
    """A stored format."""

    members: dict[str, Member] = msgspec.field(default_factory=dict)
    holders: dict[str, str] = msgspec.field(default_factory=dict)


@dataclass(slots=True)
class _Watch:
    beat: int
    silent_s: float = 0.0


class Seating:
    """One instance's part. A round is `observe`, `propose`, and `confirm` if that was stored."""

    def __init__(self, me: Member) -> None:
        self.me = me
        self.id = me.instance.id
        self.table = Table()
        self.wanted: set[str] = set()
        self.leaving = False
        self.sure_until = -math.inf
        """Before this time, nobody can have struck this instance off."""
        self._has_joined = False
        self._watches: dict[str, _Watch] = {}
        self._looked_at = 0.0
        self._beat_at = -math.inf

    @property
    def peers(self) -> list[str]:
        return sorted({self.id, *self.table.members})

    @property
    def rest_s(self) -> float:
        """Until the next round. One that is alone only has to notice a newcomer in time."""
        return self.me.timeout_s / BEATS * (1 if len(self.peers) > 1 else 2)

    def holds(self, seat: str) -> bool:
        return seat in self.wanted and self.table.holders.get(seat) == self.id

    def observe(self, table: Table, now: float) -> None:
        watched_s = min(now - self._looked_at, 1.5 * self.me.timeout_s / BEATS)
        before, self._watches = self._watches, {}
        for id, member in table.members.items():
            watch = before.get(id)
            silent_s = watch.silent_s + watched_s if watch and watch.beat == member.beat else 0.0
            self._watches[id] = _Watch(member.beat, silent_s)
        self.table, self._looked_at = table, now
        self._has_joined |= self.id in table.members

    def propose(self) -> Table:
        """The table as it should be. If that is as it is, nothing need be written."""
        members = {id: m for id, m in self.table.members.items() if not self._is_gone(id, m)}
        before = members.pop(self.id, None)
        if not self.leaving:
            # Nobody watches an instance that is alone, so an idle pool leaves its disk at rest.
            if before is None or (members and self._beat_is_due()):
                self.me = replace(self.me, beat=self.me.beat + 1)
            members[self.id] = self.me
        holders = {
            seat: id
            for seat, id in self.table.holders.items()
            if id in members and (id != self.id or seat in self.wanted)
        }
        if not self.leaving:
            holders = dict.fromkeys(sorted(self.wanted), self.id) | holders
        return Table(members, holders)

    def confirm(self, table: Table, began: float) -> list[Instance]:
        """The proposal of the round that `began` then stands. Returns whom it has struck off."""
        before = self.table.members
        gone = [m.instance for id, m in before.items() if id not in {*table.members, self.id}]
        has_beaten = self.id not in before or before[self.id].beat != self.me.beat
        if has_beaten:
            self._beat_at = began
        if has_beaten or len(before) == 1:
            self.sure_until = began + _CLOCK_MARGIN * self.me.timeout_s
        self.table, self._has_joined = table, True
        return gone

    def allotted(self) -> set[str]:
        """This instance's even share of the seats on offer. All who see one table agree.

        A holder keeps its seats as far as its share goes, so as few as possible change hands.
        """
        offered: dict[str, list[str]] = {}
        for id, member in self.table.members.items():
            for seat in member.offers:
                offered.setdefault(seat, []).append(id)
        share, spare = divmod(len(offered), len(self.table.members) or 1)
        load: Counter[str] = Counter()
        takers: dict[str, str] = {}

        def has_room(id: str) -> bool:
            return load[id] < share + (sum(count > share for count in load.values()) < spare)

        for seat, ids in sorted(offered.items()):
            if (holder := self.table.holders.get(seat, "")) in ids and has_room(holder):
                takers[seat] = holder
                load[holder] += 1
        for seat in sorted(offered.keys() - takers.keys()):
            takers[seat] = owner(seat, list(filter(has_room, offered[seat])) or offered[seat])
            load[takers[seat]] += 1
        return {seat for seat, id in takers.items() if id == self.id}

    def _beat_is_due(self) -> bool:
        return self._looked_at - self._beat_at >= self.me.timeout_s / BEATS / 2

    def _is_gone(self, id: str, member: Member) -> bool:
        if id == self.id:
            return False
        # Only once, or the two users of a copied directory would strike each other off for ever.
        if member.home == self.me.home and not self._has_joined:
            return True
        return self._watches[id].silent_s >= member.timeout_s


def owner(key: str, ids: Iterable[str]) -> str:
    """Rendezvous hashing: when an instance comes or goes, only its own keys move."""
    raw = key.encode(errors="surrogateescape")
    return max(ids, key=lambda id: hashlib.blake2b(id.encode() + raw, digest_size=8).digest())
