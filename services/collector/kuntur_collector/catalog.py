"""The collector's core: everyone's ads, who sent them and when."""

import bisect
from collections.abc import Iterator

from kuntur_bus.ads import Changed, Mirror
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Stored
from kuntur_proto.ads import AdUpdate
from kuntur_proto.events import AdArrived, AdExpired, AdWithdrawn, Detail
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Principal

Announcement = tuple[str, Detail]


class Catalog:
    def __init__(self) -> None:
        self.mirror = Mirror()
        self._heard_at: dict[Principal, int] = {}
        self._order: list[tuple[str, Principal, str]] | None = None

    def on_update(self, sender: Principal, update: AdUpdate, now: Now) -> list[Announcement]:
        self._heard_at[sender] = int(now.wall)
        return self._note(self.mirror.apply(sender, update, now.mono), AdWithdrawn)

    def on_tick(self, now: Now) -> list[Announcement]:
        expired = self.mirror.expire(now.mono)
        for change in expired:
            self._heard_at.pop(change.sender, None)
        return self._note(expired, AdExpired)

    def ads(self, my_type: str | None, after: str | None) -> Iterator[tuple[str, ClassAd]]:
        """In the order of their names, each with the cursor that resumes after it."""
        if self._order is None:
            self._order = sorted(
                (f"{name} {sender.token}", sender, name)
                for sender, ads in self.mirror.ads.items()
                for name in ads
            )
        order = self._order
        start = 0 if after is None else bisect.bisect(order, after, key=lambda entry: entry[0])
        for cursor, sender, name in order[start:]:
            ad = self.mirror.ads[sender][name]
            if my_type is None or ad.string("MyType").lower() == my_type.lower():
                known: dict[str, Stored] = {
                    "LastHeardFrom": self._heard_at[sender],
                    "AuthenticatedIdentity": str(sender),
                }
                yield cursor, ClassAd(known, parent=ad)

    def _note(
        self, changes: list[Changed], departure: type[AdWithdrawn | AdExpired]
    ) -> list[Announcement]:
        announcements: list[Announcement] = []
        for change in changes:
            if not (change.arrived or change.gone):
                continue
            self._order = None
            # A dynamic slot comes and goes with its jobs, and their events tell of that.
            if not change.ad.boolean("DynamicSlot"):
                kind = departure if change.gone else AdArrived
                my_type = clip(change.ad.string("MyType"))
                announcements.append((clip(change.name), kind(my_type)))
        return announcements
