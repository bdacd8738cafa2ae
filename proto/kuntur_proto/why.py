"""Why a job is where it is: one sentence, the evidence for it, and what would help."""

import textwrap
from typing import Any

from msgspec import Struct

from kuntur_proto.itinerary import Leg
from kuntur_proto.verdicts import Verdict
from kuntur_proto.wire import Message


class Clause(Struct, frozen=True):
    text: str
    alone: int
    """How many slots pass it."""
    so_far: int
    """How many pass it and all the clauses before it."""


class Explanation(Message, frozen=True):
    summary: str
    """One plain sentence."""
    evidence: tuple[str, ...] = ()
    """A fact each. Further lines of one are its details, and are indented."""
    advice: tuple[str, ...] = ()
    """What would help. Empty if nothing is wrong."""
    verdicts: tuple[Verdict, ...] = ()
    """The rules that have acted on the job, the oldest first. The evidence has them in words."""
    cause: str = ""
    """For an idle job, one word for the reason, such as `requirements` or `quota`."""
    clauses: tuple[Clause, ...] = ()
    """Where requirements are the reason."""
    routing: tuple[Leg, ...] = ()
    """Routing decisions and attempts, the oldest first. The evidence has them in words."""
    routing_cut: int = 0
    """How many more there have been, which are no longer kept."""

    def __str__(self) -> str:
        parts = [self.summary]
        for heading, items in (("Evidence:", self.evidence), ("What would help:", self.advice)):
            if items:
                parts.append("\n".join([heading, textwrap.indent("\n".join(items), "  ")]))
        return "\n\n".join(parts)

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        """How a notebook shows it."""
        printer.text(str(self))


def describe(heading: str, verdict: Verdict) -> str:
    """An item of evidence: the heading, then the rule, where it was written and what it saw."""
    rule = f"{verdict.rule} = {verdict.expression}" if verdict.expression else verdict.rule
    lines = [heading, f"  {rule}"]
    if verdict.place:
        lines.append(f"  from {verdict.place}")
    lines += [f"  {macro} from {place}" for macro, place in verdict.macros]
    if verdict.values:
        lines.append("  with " + ", ".join(f"{name} = {value}" for name, value in verdict.values))
    return "\n".join(lines)
