"""Everything that an expression may read, in a job and in any slot of a table."""

from dataclasses import dataclass, field
from typing import Any

from kuntur_classad import ClassAd, Expr, References
from kuntur_negotiator.columns.table import Table, is_random


@dataclass(slots=True)
class Inputs:
    job: set[str] = field(default_factory=set)
    slot: set[str] = field(default_factory=set)
    reads_clock: bool = False
    unlisted: bool = False
    """The value is random, or depends on attributes whose names are computed."""

    def of_job(self, job: ClassAd) -> tuple[object, ...]:
        values = [(name, job.lookup(name)) for name in sorted(self.job)]
        return tuple([(name, value, type(value)) for name, value in values])


def inputs_of(expression: Expr, in_slot: bool, job: ClassAd, table: Table[Any]) -> Inputs:
    inputs = Inputs(unlisted=is_random(expression))
    pending: list[tuple[References, bool]] = [(expression.references(), in_slot)]
    while pending:
        found, in_slot = pending.pop()
        inputs.reads_clock |= found.volatile
        inputs.unlisted |= found.dynamic
        if in_slot:
            of_slot, of_job = found.my | found.unscoped, found.target | found.unscoped
        else:
            lacking = [name for name in found.unscoped if job.lookup(name) is None]
            of_slot, of_job = found.target.union(lacking), found.my | found.unscoped
        for name in of_job - inputs.job:
            inputs.job.add(name)
            if isinstance(stored := job.lookup(name), Expr):
                inputs.unlisted |= is_random(stored)
                pending.append((stored.references(), False))
        for name in of_slot - inputs.slot:
            inputs.slot.add(name)
            if (column := table.attribute(name)).expressions:
                inputs.unlisted |= column.is_random
                pending.append((column.reads, True))
    return inputs
