"""The rules of back-pressure, free of I/O: whose request is next, and who must slow down."""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

T = TypeVar("T")

MAX_WAITING = 100
"""Requests of one sender."""
MAX_OPEN = 1000
"""Requests of one sender that have had their turn, and are not answered yet."""
LONGEST_WAIT_S = 1.0
"""Well under the time after which a client takes silence for a loss, and asks again."""
MAX_REFUSED = 10_000
"""A sender that is refused so often before a hundred of its requests are served does not wait."""
_SERVED_TO_FORGET = 100
IGNORED_S = 2.0


@dataclass(slots=True)
class _Line(Generic[T]):
    spent_s: float = 0.0
    open: int = 0
    requests: deque[tuple[float, T]] = field(default_factory=deque)
    """Each with the time at which it came."""
    resumptions: deque[T] = field(default_factory=deque)
    resumed_last: bool = False
    refused: int = 0
    served: int = 0


class Turns(Generic[T]):
    """Of the senders who wait, the one who has cost the least time is next.

    Nobody saves up by being idle: who comes back starts level with the sender who was served last.
    """

    def __init__(self) -> None:
        self._lines: dict[Hashable, _Line[T]] = {}
        self._waiting: dict[Hashable, _Line[T]] = {}
        self._level_s = 0.0
        self._ignored_until: dict[Hashable, float] = {}

    def __len__(self) -> int:
        return sum(len(line.requests) for line in self._waiting.values())

    def offer(self, sender: Hashable, request: T, now: float) -> bool:
        """False if the sender has too many already."""
        line = self._line(sender)
        if len(line.requests) >= MAX_WAITING or line.open >= MAX_OPEN:
            line.refused += 1
            if line.refused >= MAX_REFUSED:
                line.refused, self._ignored_until[sender] = 0, now + IGNORED_S
            return False
        self._join(sender).requests.append((now, request))
        return True

    def ignored(self, now: float) -> list[Hashable]:
        """The senders whose requests are not even worth refusing."""
        self._ignored_until = {who: end for who, end in self._ignored_until.items() if now < end}
        return list(self._ignored_until)

    def resume(self, sender: Hashable, work: T) -> None:
        """For the next part of work that has begun. That is never turned away."""
        self._join(sender).resumptions.append(work)

    def overdue(self, now: float) -> list[T]:
        """Takes out the requests that have waited too long."""
        found = []
        for sender, line in list(self._waiting.items()):
            while line.requests and now - line.requests[0][0] > LONGEST_WAIT_S:
                found.append(line.requests.popleft()[1])
            self._leave_if_empty(sender)
        return found

    def take(self) -> tuple[Hashable, T] | None:
        """A sender's requests and resumptions alternate, so that neither shuts the other out."""
        if not self._waiting:
            return None
        sender = min(self._waiting, key=lambda who: self._waiting[who].spent_s)
        line = self._waiting[sender] = self._waiting.pop(sender)  # Equals go round.
        self._level_s = line.spent_s
        line.served += 1
        if line.served % _SERVED_TO_FORGET == 0:
            line.refused = 0
        line.resumed_last = bool(line.resumptions) and not (line.resumed_last and line.requests)
        item = line.resumptions.popleft() if line.resumed_last else line.requests.popleft()[1]
        self._leave_if_empty(sender)
        return sender, item

    def charge(self, sender: Hashable, seconds: float) -> None:
        self._line(sender).spent_s += seconds

    def count_open(self, sender: Hashable, step: int) -> None:
        self._line(sender).open += step

    def _line(self, sender: Hashable) -> _Line[T]:
        """Kept for good, since there are only as many senders as credentials."""
        if sender not in self._lines:
            self._lines[sender] = _Line()
        return self._lines[sender]

    def _join(self, sender: Hashable) -> _Line[T]:
        line = self._waiting[sender] = self._line(sender)
        line.spent_s = max(line.spent_s, self._level_s)
        return line

    def _leave_if_empty(self, sender: Hashable) -> None:
        line = self._waiting[sender]
        if not line.requests and not line.resumptions:
            del self._waiting[sender]
