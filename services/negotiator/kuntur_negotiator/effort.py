"""How much work each user's jobs may cause, so that no one's expressions hold up another's offers.

Work is counted in the evaluator's steps, of which a microsecond holds about five. Each user has an
allowance in each step of the negotiator. A shape that needs more than a whole one for a single try
is costly: it goes on in further turns, which are paid from a credit that grows back with time.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from kuntur_bus.clock import Now
from kuntur_classad.limits import MAX_STEPS, OutOfTurn, Turn
from kuntur_negotiator.schedds import Shape

Found = TypeVar("Found")

TURN_STEPS = 200_000
ORDINARY_STEPS = 20_000
"""A try that ends in an offer is free up to this, so ordinary jobs go strictly by fair share."""
CREDIT_STEPS = 10_000_000
CREDIT_STEPS_PER_S = 1_000_000

_STEPS_PER_SHAPE = 5
"""A step may skip that many shapes. An allowance grows with them, lest that be most of it."""
_STUDY_STEPS_PER_SLOT = 30
_SEARCH_FREE_STEPS = 300
"""Of each evaluation in a search for room, which goes through all claims for any job."""


@dataclass(slots=True, eq=False)
class Tab:
    """One user's."""

    credit: float
    spent: int = 0
    """In this step."""
    lag: int = 0
    """Spent in all the steps since its shapes were last tried to the end."""
    passed: set[Shape] = field(default_factory=set)
    """Those that have had their try in a round which takes more than one step."""
    round_began: int = 0
    is_behind: bool = False
    """The last pass left some of its shapes untried."""
    costly: set[Shape] = field(default_factory=set)
    """Those whose try is unfinished."""

    @property
    def keeps_place(self) -> bool:
        """For a while its share is kept for it, and its jobs keep their order."""
        return min(self.credit, CREDIT_STEPS - self.lag) > CREDIT_STEPS / 2


class Effort:
    def __init__(self) -> None:
        self.tabs: dict[str, Tab] = {}
        self.total = 0
        """Of this step."""
        self.allowance = TURN_STEPS
        self.is_respite = False
        """The last step had a costly turn. This has none, for what has come in the meantime."""
        self._had_costly_turn = False
        self._at: float | None = None

    def begin_step(self, waiting: int, now: Now) -> None:
        grown = 0.0 if self._at is None else (now.mono - self._at) * CREDIT_STEPS_PER_S
        self._at, self.total = now.mono, 0
        self.is_respite, self._had_costly_turn = self._had_costly_turn, False
        self.allowance = TURN_STEPS + _STEPS_PER_SHAPE * waiting
        for user, tab in list(self.tabs.items()):
            tab.credit, tab.spent = min(tab.credit + grown, CREDIT_STEPS), 0
            if tab.credit == CREDIT_STEPS and not (tab.is_behind or tab.costly):
                del self.tabs[user]

    def of(self, shape: Shape) -> Tab:
        return self.tabs.get(shape.user) or self.tabs.setdefault(shape.user, Tab(CREDIT_STEPS))

    def note_turn_elsewhere(self, user: str) -> None:
        """Another negotiator's. It wears out the user's place, but leaves credit for turns here."""
        tab = self.tabs.setdefault(user, Tab(CREDIT_STEPS))
        if tab.credit > CREDIT_STEPS / 4:
            tab.credit -= TURN_STEPS

    def forget(self, shape: Shape) -> None:
        if tab := self.tabs.get(shape.user):
            tab.costly.discard(shape)
            tab.passed.discard(shape)

    def is_unfinished(self) -> bool:
        return any(tab.costly or tab.is_behind for tab in self.tabs.values())

    def is_settled(self, shape: Shape) -> bool:
        """Whether it has had its try at the free slots."""
        tab = self.tabs.get(shape.user)
        return not tab or (shape not in tab.costly and (not tab.is_behind or shape in tab.passed))

    def may_go_on(self, shape: Shape, now: Now) -> bool:
        """For a costly shape."""
        return self.of(shape).credit > 0 and now.mono >= shape.rests_until

    def attempt(self, shape: Shape, work: Callable[[], Found], now: Now) -> Found:
        """A try at the free slots. Raises OutOfTurn, and then the shape is costly.

        A costly shape's turn cuts no evaluation short, so it gets at least one slot further.
        """
        tab, found = self.of(shape), None
        was_costly = shape in tab.costly
        turn = Turn(TURN_STEPS, strict=not was_costly)
        self._had_costly_turn |= was_costly
        try:
            with turn:
                _read(shape, turn)
                found = work()
        except OutOfTurn:
            tab.costly.add(shape)
            # Its user's other costly shapes come first.
            rest_s = len(tab.costly) * turn.spent / CREDIT_STEPS_PER_S
            shape.rests_until = now.mono + (rest_s if was_costly and not tab.keeps_place else 0)
            raise
        else:
            tab.costly.discard(shape)
        finally:
            self._charge(tab, turn, ORDINARY_STEPS if found else 0)
            tab.credit -= turn.spent if was_costly else 0
        return found

    def study(self, shape: Shape, slots: int, work: Callable[[], Found]) -> Found:
        """Finding out why it waits, which cannot be taken up again. Raises OutOfTurn."""
        tab = self.of(shape)
        most = MAX_STEPS + _STUDY_STEPS_PER_SLOT * slots if tab.credit > 0 else TURN_STEPS
        turn = Turn(most, strict=True)
        try:
            with turn:
                _read(shape, turn)
                return work()
        finally:
            self._charge(tab, turn, ORDINARY_STEPS)
            tab.credit -= turn.spent if turn.spent > TURN_STEPS else 0

    def search(self, shape: Shape, work: Callable[[], Found]) -> Found | None:
        """Making room for it. None if that is too costly."""
        turn = Turn(TURN_STEPS, strict=True, free=_SEARCH_FREE_STEPS)
        try:
            with turn:
                return work()
        except OutOfTurn:
            return None
        finally:
            self._charge(self.of(shape), turn, ORDINARY_STEPS)

    def has_allowance(self, shape: Shape) -> bool:
        return self.of(shape).spent < self.allowance

    def _charge(self, tab: Tab, turn: Turn, free: int) -> None:
        self.total += turn.spent
        tab.spent += max(0, turn.spent - free)


def _read(shape: Shape, turn: Turn) -> None:
    """Parsing cannot pause, so a long text waits for a turn that may take any time."""
    if shape.reading_steps:
        if turn.strict:
            turn.spend(shape.reading_steps)
        else:
            turn.add(shape.reading_steps)
        shape.reading_steps = 0
