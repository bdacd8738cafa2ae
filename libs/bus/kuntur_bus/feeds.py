"""Feeds of soft state: whole once, then numbered changes. A gap asks for the whole again."""

import heapq
import math
from collections import OrderedDict
from dataclasses import dataclass
from itertools import takewhile

from kuntur_proto.ads import Position
from kuntur_proto.subjects import Principal

RETRY_S = 2.0
"""How long anyone waits before taking a message for lost."""


class Feed:
    """The sender's side."""

    def __init__(self, boot: str, heartbeat_s: float) -> None:
        self.boot = boot
        self.heartbeat_s = heartbeat_s
        self.whole_wanted = True
        self._number = 0
        self._due_at = 0.0

    def due(self, now: float) -> bool:
        """Whether to send even though nothing has changed."""
        return self.whole_wanted or now >= self._due_at

    def advance(self, now: float, *, changed: bool) -> Position:
        """Only a later message shows that one was lost, so an empty one soon follows a change."""
        self._number += 1
        position = Position(self.boot, self._number, self.whole_wanted)
        soon = changed or self.whole_wanted
        self._due_at = now + (min(RETRY_S, self.heartbeat_s) if soon else self.heartbeat_s)
        self.whole_wanted = False
        return position


@dataclass(slots=True)
class _Source:
    position: Position | None = None
    expires_at: float = 0.0
    look_at: float = math.inf
    """When it is next looked at, which is no later than it expires."""


class Follower:
    """The receiver's side, for any number of senders."""

    def __init__(self) -> None:
        self._sources: dict[Principal, _Source] = {}
        self._looks: list[tuple[float, Principal]] = []
        """A heap."""
        self._behind: OrderedDict[Principal, float] = OrderedDict()
        """Each with when to ask it, the soonest first."""

    def accept(self, sender: Principal, position: Position, lifetime_s: float, now: float) -> bool:
        """Whether to apply the message."""
        source = self._sources.get(sender) or self._sources.setdefault(sender, _Source())
        source.expires_at = now + lifetime_s
        if source.expires_at < source.look_at:
            self._look_later(sender, source)
        last = source.position
        seen = last.number if last and last.boot == position.boot else None
        if seen is not None and position.number <= seen:
            return False
        if position.whole or seen == position.number - 1:
            source.position = position
            self._behind.pop(sender, None)
            return True
        if sender not in self._behind:
            self._behind[sender] = -math.inf
            self._behind.move_to_end(sender, last=False)
        return False

    def to_ask(self, now: float) -> list[Principal]:
        """The senders to send `Resend` to now."""
        due = list(takewhile(lambda who: self._behind[who] <= now, self._behind))
        for who in due:
            self._behind[who] = now + RETRY_S
            self._behind.move_to_end(who)
        return due

    def expire(self, now: float) -> list[Principal]:
        """Forgets the senders that have been silent for their lifetime, and returns them."""
        silent = []
        while self._looks and self._looks[0][0] <= now:
            at, who = heapq.heappop(self._looks)
            if (source := self._sources.get(who)) is None or source.look_at != at:
                continue
            if source.expires_at > now:
                self._look_later(who, source)
            else:
                silent.append(who)
                del self._sources[who]
                self._behind.pop(who, None)
        return silent

    def _look_later(self, sender: Principal, source: _Source) -> None:
        source.look_at = source.expires_at
        heapq.heappush(self._looks, (source.look_at, sender))
