"""The core of a negotiator that does not lead: it tries shapes against all slots when asked.

It decides nothing and keeps only unanswered questions, so it can come and go at any moment.
"""

from collections import Counter, deque
from collections.abc import Set
from dataclasses import dataclass

import numpy as np

from kuntur_bus.clock import Now
from kuntur_classad.limits import OutOfTurn, Turn
from kuntur_negotiator import mismatch
from kuntur_negotiator.effort import ORDINARY_STEPS, TURN_STEPS
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.matchmaker import ShapeKey, SlotKey
from kuntur_negotiator.schedds import steps_to_read
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.step import EXPLAINED, MATCHED, WORK, Step
from kuntur_negotiator.tally import fitting, rows_of
from kuntur_proto.ads import AdUpdate
from kuntur_proto.scouting import Finding, Findings, Question, Questions
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.wire import Message

SHORTLIST = 16
_MAX_TRIED_SLOTS = 500_000
"""In one step, summed over the shapes, so that the leader goes on while the rest are tried."""
_SHAPE_COST_SLOTS = 10_000
"""Trying a shape at all takes as long as trying this many slots more."""
_WHY_COST = 100
_MOST_TURNS = 10
"""For one shape. Each goes on from what the columns have kept of the last."""
_NAMELESS = ShapeKey("", 0)


@dataclass(slots=True)
class _Task:
    question: Question
    apart: Set[SlotKey]
    user: str
    turns: int = 0


class Scout:
    def __init__(self, settings: Settings, me: str) -> None:
        self.lookout = Lookout(settings)
        self._me = me
        self._asker: str | None = None
        self._owes_answer = False
        self._tasks: deque[_Task] = deque()

    def configure(self, settings: Settings) -> None:
        self.lookout.supply.configure(settings)

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        if isinstance(message, AdUpdate) and sender.role is Role.STARTD:
            self.lookout.on_update(sender, message, now)
        elif isinstance(message, Questions):
            if message.asker != self._asker:
                self._tasks.clear()
            self._asker, self._owes_answer = message.asker, True
            apart = set(map(SlotKey._make, message.apart))
            if withdrawn := set(message.withdrawn):
                self._tasks = deque(t for t in self._tasks if t.question.number not in withdrawn)
            self._tasks += (_Task(it, apart, it.job.string("User")) for it in message.questions)

    def on_reconnect(self) -> None:
        self.lookout.on_reconnect()

    def on_tick(self, now: Now) -> None:
        self.lookout.on_tick(now)

    def take_step(self, now: Now) -> Step:
        step, findings = Step(messages=self.lookout.take_messages(now)), []
        budget, slots = _MAX_TRIED_SLOTS, len(self.lookout.supply.slots)
        spent, deferred = Counter[str](), list[_Task]()
        while self._tasks and budget > 0:
            task = self._tasks.popleft()
            finding = Finding(task.question.number, None) if task.question.why else None
            if spent[task.user] <= TURN_STEPS // 2:
                turn = Turn(TURN_STEPS, strict=True)
                finding = self._try(task, turn, step.counts, now)
                spent[task.user] += max(0, turn.spent - ORDINARY_STEPS)
                step.counts[WORK] += turn.spent
                budget -= _SHAPE_COST_SLOTS + slots * (_WHY_COST if task.question.why else 1)
            if finding:
                findings.append(finding)
            else:
                deferred.append(task)
        self._tasks.extendleft(reversed(deferred))
        if self._asker and self._owes_answer:
            numbers = tuple(task.question.number for task in deferred)
            answer = Findings(self._me, self.lookout.view(), tuple(findings), numbers)
            step.letters.append((self._asker, answer))
        step.more = self._owes_answer = bool(self._tasks)
        return step

    def _try(self, task: _Task, turn: Turn, counts: Counter[str], now: Now) -> Finding | None:
        """None if it is to have another turn."""
        question, task.turns = task.question, task.turns + 1
        reading = steps_to_read(question.job) if task.turns == 1 else 0
        counts[EXPLAINED if question.why else MATCHED] += task.turns == 1
        try:
            with turn:
                turn.spend(reading)
                return self._find(question, task.apart, now)
        except OutOfTurn:
            is_last = question.why or reading > turn.steps or task.turns == _MOST_TURNS
            return Finding(question.number, None) if is_last else None

    def _find(self, question: Question, apart: Set[SlotKey], now: Now) -> Finding:
        supply, job = self.lookout.supply, question.job
        free = supply.free.shortlist(job, SHORTLIST, now.wall)
        if not question.why or not supply.slots:
            return Finding(question.number, free)
        empty = supply.empty.shortlist(job, SHORTLIST, now.wall)
        supply.empty.adopt(_NAMELESS, job, empty, frozenset())
        try:
            is_possible = supply.empty.best(_NAMELESS, job, now.wall) is not None
        finally:
            supply.empty.forget(_NAMELESS)
        if not is_possible:
            why_not = mismatch.explain(supply.empty.table, job, now.wall)
            return Finding(question.number, free, empty, why_not)
        rows = np.setdiff1d(fitting(supply, job, now), rows_of(supply, apart), assume_unique=True)
        return Finding(question.number, free, empty, supply.census.tally(rows))
