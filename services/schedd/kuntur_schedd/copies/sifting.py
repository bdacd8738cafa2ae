"""Admission takes a cluster whole or not at all. Copies only share one, and fare each by itself."""

from collections.abc import Callable
from dataclasses import dataclass, field

from kuntur_bus.errors import RefusedError
from kuntur_classad import AdTable
from kuntur_proto.reasons import clip
from kuntur_schedd.records import ClusterSubmitted


@dataclass(slots=True)
class Sifted:
    record: ClusterSubmitted | None = None
    admitted: list[int] = field(default_factory=list)
    """The rows that are the record's jobs."""
    refused: dict[int, str] = field(default_factory=dict)


def sift(jobs: AdTable, admit: Callable[[AdTable], ClusterSubmitted]) -> Sifted:
    """Halves whatever is refused, so that jobs which are all fit cost one admission."""
    sifted, pending = Sifted(), [range(len(jobs))] if len(jobs) else []
    while pending:
        rows = pending.pop()
        chosen = [*sifted.admitted, *rows]
        try:
            record = admit(AdTable(jobs.shared, jobs.columns, [jobs.rows[row] for row in chosen]))
        except RefusedError as error:
            if half := len(rows) // 2:
                pending += rows[half:], rows[:half]
            else:
                reason, hint = error.refusal.reason, error.refusal.hint
                sifted.refused[rows[0]] = clip(f"{reason}; {hint}" if hint else reason)
        else:
            sifted.record, sifted.admitted = record, chosen
    return sifted
