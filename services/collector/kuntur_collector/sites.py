"""Who may advertise a site, and what an ad does to the one before it."""

import math

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
from kuntur_collector.updates import Mark, counted, with_hearsay
from kuntur_config import Config
from kuntur_pool.reloading import require_admin
from kuntur_proto.jobs import MAX_SECONDS
from kuntur_proto.reasons import clip
from kuntur_proto.sites import IS_SITE, SEQUENCE, SiteRecord, Updates, count_in
from kuntur_proto.subjects import Principal, is_guest
from kuntur_proto.wire import Refusal


def refusal(reason: str, hint: str = "") -> RefusedError:
    return RefusedError(Refusal(clip(reason), hint))


def check_right(sender: Principal, name: str, config: Config) -> None:
    if not is_guest(sender):
        require_admin(sender, config)
    elif sender.name != name:
        reason = f"the site {sender.name} may speak only for itself, and not for {name}"
        raise refusal(reason, f'its ad must have Name = "{sender.name}"')


def advertised(
    known: SiteRecord | None, ad: ClassAd, sender: Principal, lifetime_s: float, now: Now
) -> SiteRecord:
    """An ad whose number is no higher only shows that the site is still there."""
    at, before = _after(known, now), known.ad if known else None
    updates = known.updates if known and before is not None else Updates()
    updates = counted(updates, _mark(before), _mark(ad))
    expires_at = min(at + lifetime_s, MAX_SECONDS)
    old, new = count_in(before, SEQUENCE), count_in(ad, SEQUENCE)
    if known and old is not None and new is not None and new <= old:
        return replace(known, heard_at=at, expires_at=expires_at, updates=updates)
    return SiteRecord(ad.string("Name"), ad, str(sender), at, at, expires_at, updates)


def withdrawn(known: SiteRecord, now: Now) -> SiteRecord:
    at = _after(known, now)
    return replace(known, ad=None, edition=at, heard_at=at)


def as_listed(record: SiteRecord) -> ClassAd:
    ad = with_hearsay(record.current_ad(), record.sender, record.heard_at, record.updates)
    return ClassAd({"MyType": "Machine", IS_SITE: True}, parent=ad)


def _mark(ad: ClassAd | None) -> Mark | None:
    """Without a start, the numbers may be times of day, and a gap says nothing."""
    start, number = count_in(ad, "DaemonStartTime"), count_in(ad, SEQUENCE)
    return None if start is None or number is None else Mark(start, number)


def _after(known: SiteRecord | None, now: Now) -> float:
    """Another collector's clock may be ahead of this one's."""
    return max(now.wall, math.nextafter(known.heard_at, MAX_SECONDS)) if known else now.wall
