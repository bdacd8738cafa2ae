"""Counting a sender's updates, and those that were lost, as HTCondor's collector does."""

from typing import NamedTuple

from kuntur_classad import ClassAd, Stored
from kuntur_classad.layout import shared_layout
from kuntur_proto.sites import Updates

_COUNTS = "UpdatesTotal", "UpdatesSequenced", "UpdatesLost"
HEARSAY = shared_layout(("LastHeardFrom", "AuthenticatedIdentity", *_COUNTS, "UpdatesHistory"))
"""The attributes that the collector adds to each of a sender's ads."""
_HISTORY_BITS = 128
_MAX_COUNT = 2**31 - 1


class Mark(NamedTuple):
    """An update's place among those of its sender."""

    start: object
    """New whenever the sender starts, and then the numbers may begin anywhere."""
    number: int


def counted(before: Updates, last: Mark | None, mark: Mark | None) -> Updates:
    """With one more update. One that is out of order counts as one lost."""
    sequenced = lost = 0
    if last and mark:
        if last.start == mark.start:
            lost = mark.number - last.number - 1 if mark.number > last.number else 1
        sequenced = 1 + lost
    shift = min(lost, _HISTORY_BITS)
    losses = ((1 << shift) - 1) << (_HISTORY_BITS - shift)
    history = (int.from_bytes(before.history) >> shift | losses) >> 1
    return Updates(
        min(before.total + 1, _MAX_COUNT),
        min(before.sequenced + sequenced, _MAX_COUNT),
        min(before.lost + lost, _MAX_COUNT),
        history.to_bytes(_HISTORY_BITS // 8),
    )


def with_hearsay(ad: ClassAd, sender: str, heard_at: float, updates: Updates) -> ClassAd:
    counts = updates.total, updates.sequenced, updates.lost
    values: list[Stored | None] = [int(heard_at), sender, *counts, f"0x{updates.history.hex()}"]
    return ClassAd.from_layout(HEARSAY, values, ad)
