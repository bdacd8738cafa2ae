"""Feeds of soft state: whole once, then numbered changes. A gap asks for the whole again."""

from dataclasses import dataclass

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
    ask_at: float | None = None


class Follower:
    """The receiver's side, for any number of senders."""

    def __init__(self) -> None:
        self._sources: dict[Principal, _Source] = {}
        self._behind: dict[Principal, _Source] = {}

    def accept(self, sender: Principal, position: Position, lifetime_s: float, now: float) -> bool:
        """Whether to apply the message."""
        source = self._sources.setdefault(sender, _Source())
        source.expires_at = now + lifetime_s
        last = source.position
        seen = last.number if last and last.boot == position.boot else None
        if seen is not None and position.number <= seen:
            return False
        if position.whole or seen == position.number - 1:
            source.position, source.ask_at = position, None
            self._behind.pop(sender, None)
            return True
        if source.ask_at is None:
            source.ask_at = now
            self._behind[sender] = source
        return False

    def to_ask(self, now: float) -> list[Principal]:
        """The senders to send `Resend` to now."""
        due = [who for who, source in self._behind.items() if (source.ask_at or 0.0) <= now]
        for who in due:
            self._behind[who].ask_at = now + RETRY_S
        return due

    def expire(self, now: float) -> list[Principal]:
        """Forgets the senders that have been silent for their lifetime, and returns them."""
        silent = [who for who, source in self._sources.items() if source.expires_at <= now]
        for who in silent:
            del self._sources[who]
            self._behind.pop(who, None)
        return silent
