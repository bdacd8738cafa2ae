"""What the parts of a core share: the policy, the time, alarms, and the trays for what goes out."""

import heapq
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_job_router.core.instructions import Instruction, Words
from kuntur_job_router.core.loads import Loads
from kuntur_job_router.core.memory import Memory
from kuntur_jobspec.routes import RouteTable
from kuntur_proto.handover import Mirror, Move

_MOVES_AT_ONCE = 1000


class HookTable(Protocol):
    def keyword(self, source: ClassAd, /) -> str: ...
    def has(self, keyword: str, kind: Kind, /) -> bool: ...
    def attrs_to_copy(self, keyword: str, /) -> Sequence[str]: ...


@dataclass(frozen=True, slots=True)
class Policy:
    table: RouteTable
    hooks: HookTable
    destination: Words | None
    """Where routes put their copies. None: this schedd's jobs are not routed."""
    release_on_hold: bool = True
    polling_s: float = 10


class Desk:
    def __init__(self, policy: Policy, memory: Memory, now: Now) -> None:
        self.policy = policy
        self.memory = memory
        self.now = now
        self.loads = Loads(memory)
        self._instructions: list[Instruction] = []
        self._moves: dict[object, Move] = {}
        self._alarms: list[tuple[float, int, Callable[[], None]]] = []
        self._numbers = itertools.count()

    def instruct(self, instruction: Instruction) -> None:
        self._instructions.append(instruction)

    def move(self, move: Move) -> None:
        """A mirror that has not been sent yet gives way to a later one."""
        self._moves[("run", move.run) if isinstance(move, Mirror) else next(self._numbers)] = move

    def after(self, delay_s: float, action: Callable[[], None]) -> None:
        """An alarm cannot be called off: its action looks whether it is still wanted."""
        heapq.heappush(self._alarms, (self.now.mono + delay_s, next(self._numbers), action))

    def ring_alarms(self) -> None:
        while self._alarms and self._alarms[0][0] <= self.now.mono:
            heapq.heappop(self._alarms)[2]()

    @property
    def next_alarm(self) -> float | None:
        return self._alarms[0][0] if self._alarms else None

    @property
    def has_moves(self) -> bool:
        return bool(self._moves)

    def take_moves(self) -> tuple[Move, ...]:
        keys = list(itertools.islice(self._moves, _MOVES_AT_ONCE))
        return tuple(map(self._moves.pop, keys))

    def take_instructions(self) -> list[Instruction]:
        taken, self._instructions = self._instructions, []
        return taken
