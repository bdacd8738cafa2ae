"""The core of a negotiator that does not lead: it tries shapes against all slots when asked.

It decides nothing and remembers no shape, so it can come and go at any moment.
"""

from collections import Counter, deque
from collections.abc import Set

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
_NAMELESS = ShapeKey("", 0)


class Scout:
    def __init__(self, settings: Settings, me: str) -> None:
        self.lookout = Lookout(settings)
        self._me = me
        self._asker: str | None = None
        self._owes_answer = False
        self._questions: deque[tuple[Question, Set[SlotKey]]] = deque()

    def configure(self, settings: Settings) -> None:
        self.lookout.supply.configure(settings)

    def on_message(self, sender: Principal, message: Message, now: Now) -> None:
        if isinstance(message, AdUpdate) and sender.role is Role.STARTD:
            self.lookout.on_update(sender, message, now)
        elif isinstance(message, Questions):
            if message.asker != self._asker:
                self._questions.clear()
            self._asker, self._owes_answer = message.asker, True
            apart = set(map(SlotKey._make, message.apart))
            self._questions += ((question, apart) for question in message.questions)

    def on_reconnect(self) -> None:
        self.lookout.on_reconnect()

    def on_tick(self, now: Now) -> None:
        self.lookout.on_tick(now)

    def take_step(self, now: Now) -> Step:
        step, findings = Step(messages=self.lookout.take_messages(now)), []
        budget, slots = _MAX_TRIED_SLOTS, len(self.lookout.supply.slots)
        spent = Counter[str]()
        while self._questions and budget > 0:
            question, apart = self._questions.popleft()
            if spent[user := question.job.string("User")] > TURN_STEPS // 2:
                findings.append(Finding(question.number, None))
                continue
            turn = Turn(TURN_STEPS, strict=True)
            try:
                with turn:
                    turn.spend(steps_to_read(question.job))
                    findings.append(self._find(question, apart, step.counts, now))
            except OutOfTurn:
                findings.append(Finding(question.number, None))
            spent[user] += max(0, turn.spent - ORDINARY_STEPS)
            step.counts[WORK] += turn.spent
            budget -= _SHAPE_COST_SLOTS + slots * (_WHY_COST if question.why else 1)
        if self._asker and self._owes_answer:
            answer = Findings(self._me, self.lookout.view(), tuple(findings))
            step.letters.append((self._asker, answer))
        step.more = self._owes_answer = bool(self._questions)
        return step

    def _find(
        self, question: Question, apart: Set[SlotKey], counts: Counter[str], now: Now
    ) -> Finding:
        supply, job = self.lookout.supply, question.job
        counts[EXPLAINED if question.why else MATCHED] += 1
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
