"""Everything that an expression may read, in a job and in any slot of a table."""

from dataclasses import dataclass, field
from typing import Any

from ..ad import ClassAd
from ..expr import Expr, References
from .column import as_key
from .table import Table

_LITERAL_TYPES = frozenset({bool, int, float, str})


@dataclass(slots=True)
class Inputs:
    job: set[str] = field(default_factory=set)
    slot: set[str] = field(default_factory=set)
    reads_clock: bool = False
    names_target: bool = False
    unlisted: bool = False
    """The value is random, or depends on attributes whose names are computed."""

    def of_job(self, job: ClassAd) -> tuple[object, ...]:
        return tuple([(as_key(name), as_key(job.lookup(name))) for name in sorted(self.job)])


def inputs_of(expression: Expr, in_slot: bool, job: ClassAd, table: Table[Any]) -> Inputs:
    inputs = Inputs()
    pending: list[tuple[References, bool]] = [(expression.references(), in_slot)]
    while pending:
        found, in_slot = pending.pop()
        inputs.reads_clock |= found.volatile
        inputs.names_target |= bool(found.target)
        inputs.unlisted |= found.dynamic or found.random
        own = found.my | found.unscoped | found.scopes
        if in_slot:
            of_slot, of_job = own, found.target | found.unscoped
        else:
            lacking = [name for name in found.unscoped if job.lookup(name) is None]
            of_slot, of_job = found.target.union(lacking), own
        for name in of_job - inputs.job:
            inputs.job.add(name)
            if isinstance(stored := job.lookup(name), Expr):
                inputs.unlisted |= name in found.scopes
                pending.append((stored.references(), False))
        for name in of_slot - inputs.slot:
            inputs.slot.add(name)
            if (column := table.attribute(name)).expressions:
                inputs.unlisted |= name in found.scopes
                pending.append((column.reads, True))
    inputs.slot.discard("")  # An expression can name it, but no ad can have it.
    return inputs


def reads_only_literals(expression: Expr, ad: ClassAd) -> bool:
    """Of its own ad."""
    found = expression.references()
    if found.target or found.scopes or found.dynamic or found.random:
        return False
    return _LITERAL_TYPES.issuperset(map(type, map(ad.lookup, found.my | found.unscoped)))
