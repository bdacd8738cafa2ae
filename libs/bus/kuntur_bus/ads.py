"""A feed of ads: working out what changed, and keeping a copy from the changes."""

from collections.abc import Callable
from typing import NamedTuple

from kuntur_bus.feeds import Feed, Follower
from kuntur_classad import ClassAd
from kuntur_classad.ad import PackedAd
from kuntur_classad.values import fold_case
from kuntur_config import Config
from kuntur_proto.ads import AdChange, AdUpdate
from kuntur_proto.sites import IS_SITE
from kuntur_proto.slots import is_foreign
from kuntur_proto.subjects import Principal, Role

_COALESCE_S = 0.2

SUBMITTER = " submitter"
"""Ends the name under which a submitter's ad travels, since its schedd may be named alike."""


class Pace(NamedTuple):
    interval_s: float
    lifetime_s: float

    @classmethod
    def read(cls, config: Config) -> "Pace":
        """Whatever the interval says, a living sender's ads do not expire."""
        lifetime_s = config.integer("CLASSAD_LIFETIME")
        return cls(min(config.integer("UPDATE_INTERVAL"), lifetime_s / 3), lifetime_s)


class Advertiser:
    """`render` gives the ad of a name as it is now, or None. It is called only when sending."""

    def __init__(self, boot: str, pace: Pace, render: Callable[[str], ClassAd | None]) -> None:
        self.feed = Feed(boot, pace.interval_s)
        self._pace = pace
        self._render = render
        self._sent: dict[str, ClassAd] = {}
        self._touched: dict[str, None] = {}
        self._send_at = 0.0

    def set_pace(self, pace: Pace) -> None:
        """Sends every ad afresh."""
        self._pace, self.feed.heartbeat_s, self.feed.whole_wanted = pace, pace.interval_s, True

    def touch(self, name: str, *, urgent: bool = False) -> None:
        """The ad may have changed. Changes that are not urgent wait a little for company."""
        self._touched[name] = None
        if urgent:
            self._send_at = 0.0

    def touch_all(self) -> None:
        for name in self._sent:
            self.touch(name, urgent=True)

    def take_update(self, now: float) -> AdUpdate | None:
        due = self.feed.due(now)
        if not due and (not self._touched or now < self._send_at):
            return None
        if self.feed.whole_wanted:
            self._touched = dict.fromkeys([*self._sent, *self._touched])
            self._sent = {}
        changes, gone = [], []
        for name in self._touched:
            before, ad = self._sent.pop(name, None), self._render(name)
            if ad is not None:
                self._sent[name] = ad
                if change := _difference(name, before, ad):
                    changes.append(change)
            elif before is not None:
                gone.append(name)
        self._touched = {}
        if not (due or changes or gone):
            return None
        self._send_at = now + _COALESCE_S
        position = self.feed.advance(now, changed=bool(changes or gone))
        return AdUpdate(position, self._pace.lifetime_s, tuple(changes), tuple(gone))


def _difference(name: str, before: ClassAd | None, after: ClassAd) -> AdChange | None:
    if before is None:
        return AdChange(name, PackedAd(after))
    old = dict(before.items())
    changed = {}
    for attribute, value in after.items():
        was = old.pop(attribute, None)
        if was != value or type(was) is not type(value):
            changed[attribute] = value
    return AdChange(name, ClassAd(changed), tuple(old)) if changed or old else None


class Changed(NamedTuple):
    sender: Principal
    name: str
    ad: ClassAd
    arrived: bool = False
    gone: bool = False
    names: frozenset[str] | None = None
    """The only attributes that may have changed, in lower case."""


def _make_own(sender: Principal, change: AdChange) -> bool:
    """Keeps an ad from passing for another machine's, a schedd's or a site's, if it can."""
    ad = change.set
    if ad.get("Name", change.name) != change.name:
        ad["Name"] = change.name
    if IS_SITE in ad:
        del ad[IS_SITE]
    if sender.role is Role.SCHEDD:
        submitter = change.name.removesuffix(SUBMITTER)
        if change.name != sender.name and submitter != change.name:
            ad.update(MyType="Submitter", Name=submitter, ScheddName=sender.name)
            return True
        ad["MyType"] = "Scheduler"
        return change.name == sender.name
    kind = ad.get("MyType", "")
    if not isinstance(kind, str) or kind.lower() in ("scheduler", "submitter"):
        ad["MyType"] = "Machine"
    return not is_foreign(change.name, sender.name)


class Mirror:
    """Everyone's ads. They are kept by sender, so no sender can change another's."""

    def __init__(self) -> None:
        self.ads: dict[Principal, dict[str, ClassAd]] = {}
        self.follower = Follower()

    def apply(self, sender: Principal, update: AdUpdate, now: float) -> list[Changed]:
        if not self.follower.accept(sender, update.position, update.lifetime_s, now):
            return []
        ads = self.ads.setdefault(sender, {})
        whole = update.position.whole
        changes = [change for change in update.changes if _make_own(sender, change)]
        named = {change.name for change in changes}
        gone = [name for name in ads if name not in named] if whole else update.gone
        changed = [Changed(sender, name, ads.pop(name), gone=True) for name in gone if name in ads]
        for change in changes:
            ad = ads.get(change.name)
            arrived, names = ad is None, None
            if ad is None or whole:
                ad = ads[change.name] = change.set
            else:
                for attribute in change.unset:
                    ad.pop(attribute, None)
                ad.update(change.set.items())
                names = frozenset(map(fold_case, (*change.unset, *change.set)))
            ad.share_layout()
            changed.append(Changed(sender, change.name, ad, arrived, False, names))
        return changed

    def expire(self, now: float) -> list[Changed]:
        return [
            Changed(sender, name, ad, gone=True)
            for sender in self.follower.expire(now)
            for name, ad in self.ads.pop(sender, {}).items()
        ]
