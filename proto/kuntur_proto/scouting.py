"""Between negotiators: the one that leads asks the others to try shapes against all slots."""

from typing import Annotated

from msgspec import Meta, Struct

from kuntur_classad import ClassAd
from kuntur_proto.jobs import Count, Resources
from kuntur_proto.why import Explanation
from kuntur_proto.wire import Message

VIEW_PARTS = 1024
View = Annotated[bytes, Meta(min_length=8 * VIEW_PARTS, max_length=8 * VIEW_PARTS)]
"""The slots are hashed into parts. This has a digest of each part's ads."""

SlotName = tuple[str, str]
"""The startd's name, and the slot's."""


class Question(Struct, frozen=True):
    number: Count
    job: ClassAd
    why: bool = False
    """The shape waits, and the evidence for its reason is wanted too."""


class Questions(Message, frozen=True):
    """Answered in order, unless deferred. Without any, it asks only for a sign of life."""

    asker: str
    questions: tuple[Question, ...] = ()
    apart: tuple[SlotName, ...] = ()
    """Slots on offer or kept for a job, which the asker tallies by itself."""
    withdrawn: tuple[Count, ...] = ()
    """The numbers of earlier questions whose jobs are gone."""


class Shortlist(Struct, frozen=True):
    slots: tuple[tuple[SlotName, tuple[float, ...]], ...]
    """The best first, each with its negated ranks."""
    is_whole: bool


class Tally(Message, frozen=True):
    """Of the slots that a job would match if they were empty."""

    count: Count = 0
    unclaimed: Count = 0
    example: SlotName | None = None
    """One that is unclaimed."""
    free: Resources = Resources()
    in_use: bool = False
    states: frozenset[str] = frozenset()


class Finding(Struct, frozen=True):
    number: Count
    free: Shortlist | None
    """None if the shape is too costly. The asker paces those."""
    empty: Shortlist | None = None
    """If `why` was asked: among the slots as they would be without any job."""
    evidence: Tally | Explanation | None = None
    """An explanation, if no slot would do."""


class Findings(Message, frozen=True):
    scout: str
    view: View
    findings: tuple[Finding, ...] = ()
    deferred: tuple[Count, ...] = ()
    """The numbers of questions whose user's shapes take long. Their answers are still to come."""
