"""The senders' ads in columns, which spare a query the ads that it cannot want."""

import contextlib

import numpy as np

from kuntur_bus.ads import Changed
from kuntur_classad import ClassAd, Expr
from kuntur_classad.columns.evaluation import Evaluation
from kuntur_classad.columns.inputs import inputs_of
from kuntur_classad.columns.table import Table
from kuntur_classad.limits import OutOfTurn, Turn
from kuntur_collector.updates import HEARSAY
from kuntur_proto.subjects import Principal

Entry = tuple[str, Principal, str]
"""An ad's cursor, its sender and its name."""

_TURN_STEPS = 200_000
_MOST_UNREAD = 100
_MOST_NAMES = 16
"""Of a constraint. Making a column cannot pause."""


class Index:
    def __init__(self) -> None:
        self._table = Table[Entry](kept=_MOST_NAMES)
        self._unread = 0
        """Whole ads that have come since the last query."""

    def note(self, change: Changed) -> None:
        entry = f"{change.name} {change.sender.token}", change.sender, change.name
        if change.gone:
            self._table.remove(entry)
            return
        self._unread += change.names is None
        if self._unread > _MOST_UNREAD + len(self._table.ads) // 4:
            # When a pool arrives, making a column again is less work than keeping it up.
            self._table.drop_columns()
        self._table.put(entry, change.ad, change.names)

    def candidates(self, conditions: list[Expr], now: float) -> list[Entry]:
        """All for which the conditions hold, and more where the columns cannot tell at once."""
        table, nobody = self._table, ClassAd()
        self._unread = 0
        passed = np.ones(len(table), bool)
        with contextlib.suppress(OutOfTurn), Turn(_TURN_STEPS, strict=True):
            for condition in filter(self._can_tell, conditions):
                passed &= Evaluation(table, nobody, now).holds(condition, None, in_slot=True)
        return list(map(table.keys.__getitem__, passed.nonzero()[0].tolist()))

    def _can_tell(self, condition: Expr) -> bool:
        """Not what the collector adds to an ad, nor how an expression fares without a target."""
        found = condition.references()
        if len(found.my | found.unscoped) > _MOST_NAMES:
            return False
        inputs = inputs_of(condition, True, ClassAd(), self._table)
        is_plain = not (inputs.unlisted or inputs.names_target)
        return is_plain and inputs.slot.isdisjoint(HEARSAY.positions)
