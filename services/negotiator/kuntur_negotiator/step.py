"""What a negotiator's core hands to its shell."""

from collections import Counter
from dataclasses import dataclass, field

from kuntur_proto.events import MatchMade
from kuntur_proto.subjects import Address
from kuntur_proto.wire import Message

MATCHED, EXPLAINED = "shapes_matched", "shapes_explained"
WORK = "matching_steps"


@dataclass(slots=True)
class Step:
    books: bytes | None = None
    """To be stored before anything else in the step happens."""
    messages: list[tuple[Address, Message]] = field(default_factory=list)
    letters: list[tuple[str, Message]] = field(default_factory=list)
    """To other negotiators, by instance."""
    matches: list[MatchMade] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    """Work done."""
    more: bool = False
    """Another step should follow at once."""
