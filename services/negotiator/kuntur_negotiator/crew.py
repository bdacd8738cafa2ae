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
from kuntur_proto.scouting import Finding, Findings, Question, Questions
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
    withdrawn: list[int] = field(default_factory=list)
    deferred: set[int] = field(default_factory=set)


class Crew:
    def __init__(self, lookout: Lookout, me: str) -> None:
        self.surveys: dict[Shape, Survey | None] = {}
        """The answers to `ask_why` that have come. None: the leader has to look by itself."""
        self.has_news = False
        """A shape that passes have gone on without is no longer awaited."""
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
        slow = self.slow_users()
        for shape in sorted(new, key=lambda shape: (-shape.priority, shape.first)):
            if asked[shape.user] < _MOST_ASKED and shape.user not in slow:
                asked[shape.user] += self._ask(shape, False, now)

    def ask_why(self, shape: Shape, now: Now) -> bool:
        """Returns whether an answer is to come."""
        return self.awaits(shape, why=True) or self._ask(shape, True, now)

    def awaits(self, shape: Shape, *, why: bool = False) -> bool:
        return (shape, why) in self._awaited

    def slow_users(self) -> set[str]:
        """Those whose shapes take another negotiator so long that no pass should wait for them."""
        return {peer.asked[n].shape.user for peer in self._peers.values() for n in peer.deferred}

    def on_findings(self, message: Findings, now: Now) -> set[str]:
        """Returns the users who have used up a turn there."""
        if (peer := self._peers.get(message.scout)) is None:
            return set()
        peer.is_trusted, peer.expected_since = True, now.mono
        deferred = peer.asked.keys() & message.deferred
        peer.deferred |= deferred
        if findings := [finding for finding in message.findings if finding.number in peer.asked]:
            self._adopt(peer, findings, message.view)
            last = findings[-1].number
            self._give_up(peer, [n for n in peer.asked if n < last and n not in deferred])
        return {peer.asked[number].shape.user for number in deferred & peer.deferred}

    def _adopt(self, peer: _Peer, findings: list[Finding], view: bytes) -> None:
        supply = self._lookout.supply
        differing = self._lookout.differing(view)
        doubted = differing | supply.spoken_for
        is_in_step = len(differing) <= _MOST_DIFFERING * len(supply.slots)
        for finding in findings:
            shape, why, apart = self._close(peer, finding.number)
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

    def on_tick(self, now: Now) -> None:
        for peer in self._peers.values():
            gone = [number for number in peer.deferred if not peer.asked[number].shape.idle]
            peer.withdrawn += gone
            self._give_up(peer, gone)
            if peer.asked and now.mono >= peer.expected_since + PATIENCE_S:
                peer.is_trusted = False
                self._give_up(peer, list(peer.asked))

    def take_letters(self, now: Now) -> list[tuple[str, Message]]:
        letters: list[tuple[str, Message]] = []
        if any(question.why for peer in self._peers.values() for question in peer.unsent):
            self._apart.update(self._lookout.supply.spoken_for)
        apart = tuple(sorted(self._apart))
        for id, peer in self._peers.items():
            if peer.unsent or peer.withdrawn or (not peer.is_trusted and now.mono >= peer.greet_at):
                letter = Questions(self._me, tuple(peer.unsent), apart, tuple(peer.withdrawn))
                letters.append((id, letter))
                peer.unsent, peer.withdrawn, peer.greet_at = [], [], now.mono + RETRY_S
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
            shape, why, _ = self._close(peer, number)
            if why:
                self.surveys[shape] = None

    def _close(self, peer: _Peer, number: int) -> _Asked:
        asked = peer.asked.pop(number)
        self._awaited.discard((asked.shape, asked.why))
        self.has_news |= bool(peer.deferred)
        peer.deferred.discard(number)
        return asked
