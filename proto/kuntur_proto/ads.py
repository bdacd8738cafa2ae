"""Ads: how services publish them, and how users ask the collector for them."""

from kuntur_classad import ClassAd
from kuntur_proto.jobs import Count, Seconds
from kuntur_proto.wire import Message


class Position(Message, frozen=True):
    """A message's place in a feed. Each holds only what changed since the number before it."""

    boot: str
    """New whenever the sender starts."""
    number: Count
    whole: bool = False
    """The message holds everything, and replaces what the receiver has."""


class Resend(Message, frozen=True):
    """The sender of this has missed part of a feed, or has just started, and asks for the whole."""


class AdChange(Message, frozen=True):
    name: str
    set: ClassAd
    unset: tuple[str, ...] = ()


class AdUpdate(Message, frozen=True):
    """Changes to the sender's ads. Any update, even an empty one, keeps them all alive."""

    position: Position
    lifetime_s: Seconds
    changes: tuple[AdChange, ...] = ()
    gone: tuple[str, ...] = ()


class QueryAds(Message, frozen=True):
    """Answered with an `AdPage`, in the order of the ads' names."""

    my_type: str | None = None
    constraint: str | None = None
    projection: tuple[str, ...] | None = None
    limit: Count | None = None
    cursor: str | None = None
    sample: bool = False
    """Looks at only a few slots, whichever are at hand, and so costs the same in any pool."""


class CallRoll(Message, frozen=True):
    """From a new collector to one that is at work."""


class Roll(Message, frozen=True):
    """The senders and sites that the collector has ads of."""

    names: frozenset[str]
