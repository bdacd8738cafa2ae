"""The leader's side of dividing the shapes: whom it asks, and how far it believes the answer.

A shortlist counts only for slots of which both negotiators have the same ad. The leader tries the
others by itself, so a job gets as good a slot as it would from one negotiator alone.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from kuntur_bus.clock import Now
from kuntur_bus.feeds import RETRY_S
from kuntur_bus.seating import owner
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.tally import Survey
from kuntur_proto.scouting import Findings, Question, Questions
from kuntur_proto.wire import Message

PATIENCE_S = 1.0
"""One that owes an answer and has been silent for so long is not asked until it speaks again."""
_MOST_ASKED = 500
"""For one user at a time. Questions are answered in order, and the pass waits for them."""
_MOST_DIFFERING = 0.25
"""Of the slots, for another negotiator's counts to stand as evidence."""


class _Asked(NamedTuple):
    shape: Shape
    why: bool
    apart: set[SlotKey]


@dataclass(slots=True)
class _Peer:
    is_trusted: bool = False
    """It answers in time. A new one has yet to show that."""
    expected_since: float = 0.0
    greet_at: float = 0.0
    asked: dict[int, _Asked] = field(default_factory=dict)
    unsent: list[Question] = field(default_factory=list)


class Crew:
    def __init__(self, lookout: Lookout, me: str) -> None:
        self.surveys: dict[Shape, Survey | None] = {}
        """The answers to `ask_why` that have come. None: the leader has to look by itself."""
        self._lookout = lookout
        self._me = me
        self._peers: dict[str, _Peer] = {}
        self._awaited: set[tuple[Shape, bool]] = set()
        self._number = 0
        self._apart: set[SlotKey] = set()

    @property
    def helpers(self) -> list[str]:
        return [id for id, peer in self._peers.items() if peer.is_trusted]

    def set_peers(self, ids: Iterable[str]) -> None:
        before = self._peers
        self._peers = {id: before.pop(id, _Peer()) for id in ids if id != self._me}
        for gone in before.values():
            self._give_up(gone, list(gone.asked))

    def ask_for_slots(self, shapes: Iterable[Shape], now: Now) -> None:
        """For those that are new, and are not the leader's own."""
        free = self._lookout.supply.free
        if not free.table.keys or not self.helpers:
            return
        new = [shape for shape in shapes if not free.knows(shape.key) and not self.awaits(shape)]
        asked = Counter(shape.user for shape, _ in self._awaited)
        for shape in sorted(new, key=lambda shape: (-shape.priority, shape.first)):
            if asked[shape.user] < _MOST_ASKED:
                asked[shape.user] += self._ask(shape, False, now)

    def ask_why(self, shape: Shape, now: Now) -> bool:
        """Returns whether an answer is to come."""
        return self.awaits(shape, why=True) or self._ask(shape, True, now)

    def awaits(self, shape: Shape, *, why: bool = False) -> bool:
        return (shape, why) in self._awaited

    def on_findings(self, message: Findings, now: Now) -> None:
        if (peer := self._peers.get(message.scout)) is None:
            return
        supply = self._lookout.supply
        peer.is_trusted, peer.expected_since = True, now.mono
        findings = [finding for finding in message.findings if finding.number in peer.asked]
        if not findings:
            return
        differing = self._lookout.differing(message.view)
        doubted = differing | supply.spoken_for
        is_in_step = len(differing) <= _MOST_DIFFERING * len(supply.slots)
        for finding in findings:
            shape, why, apart = peer.asked.pop(finding.number)
            self._awaited.discard((shape, why))
            if not shape.idle:
                continue
            if finding.free is None:
                shape.is_scouted = False
                if why:
                    self.surveys[shape] = None
                continue
            supply.free.adopt(shape.key, shape.ad, finding.free, doubted)
            if finding.empty:
                supply.empty.adopt(shape.key, shape.ad, finding.empty, differing)
            if why:
                evidence = finding.evidence if is_in_step else None
                self.surveys[shape] = Survey(evidence, apart) if evidence else None
        self._give_up(peer, [number for number in peer.asked if number < findings[-1].number])

    def on_tick(self, now: Now) -> None:
        for peer in self._peers.values():
            if peer.asked and now.mono >= peer.expected_since + PATIENCE_S:
                peer.is_trusted = False
                self._give_up(peer, list(peer.asked))

    def take_letters(self, now: Now) -> list[tuple[str, Message]]:
        letters: list[tuple[str, Message]] = []
        if any(question.why for peer in self._peers.values() for question in peer.unsent):
            self._apart.update(self._lookout.supply.spoken_for)
        apart = tuple(sorted(self._apart))
        for id, peer in self._peers.items():
            if peer.unsent or (not peer.is_trusted and now.mono >= peer.greet_at):
                letters.append((id, Questions(self._me, tuple(peer.unsent), apart)))
                peer.unsent, peer.greet_at = [], now.mono + RETRY_S
        self._apart = set()
        return letters

    def _ask(self, shape: Shape, why: bool, now: Now) -> bool:
        """Sites are few, and their turns are the leader's to keep."""
        if shape.for_site or not shape.is_scouted or not (helpers := self.helpers):
            return False
        id = owner(f"{shape.key.schedd} {shape.key.id}", [self._me, *helpers])
        if id == self._me:
            return False
        peer, self._number = self._peers[id], self._number + 1
        if not peer.asked:
            peer.expected_since = now.mono
        peer.asked[self._number] = _Asked(shape, why, self._apart)
        peer.unsent.append(Question(self._number, shape.ad, why))
        self._awaited.add((shape, why))
        return True

    def _give_up(self, peer: _Peer, numbers: list[int]) -> None:
        for number in numbers:
            shape, why, _ = peer.asked.pop(number)
            self._awaited.discard((shape, why))
            if why:
                self.surveys[shape] = None
