"""The records of sites, as collectors and negotiators keep them and tell them to each other."""

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_proto.sites import SiteNews, SiteRecord

_REPEAT_S = 30.0
"""How often everything is told again, in case some of it was lost."""


class SiteBoard:
    def __init__(self) -> None:
        self.records: dict[str, SiteRecord] = {}
        """A withdrawn site stays until it expires, so that no late message brings it back."""
        self._untold: set[str] = set()
        self._repeat_at = 0.0

    def standing(self, name: str) -> SiteRecord | None:
        record = self.records.get(name)
        return record if record and record.ad is not None else None

    def post(self, record: SiteRecord) -> None:
        self.records[record.name] = record
        self._untold.add(record.name)

    def hear(self, news: SiteNews, now: Now) -> list[str]:
        """Returns the names whose records have changed."""
        changed = []
        for heard in news.records:
            known = self.records.get(heard.name)
            latest = known if known and known.heard_at >= heard.heard_at else heard
            if known and known.edition == heard.edition:
                matches = max(known.matches, heard.matches)
                latest = latest if latest.matches == matches else replace(latest, matches=matches)
            if latest is not known and latest.expires_at > now.wall:
                self.records[heard.name] = latest
                changed.append(heard.name)
        return changed

    def expire(self, now: Now) -> list[str]:
        """Returns the names of the sites that stood until now."""
        over = [record for record in self.records.values() if record.expires_at <= now.wall]
        for record in over:
            del self.records[record.name]
        return [record.name for record in over if record.ad is not None]

    def retell(self) -> None:
        self._untold.update(self.records)

    def take_news(self, now: Now) -> SiteNews | None:
        if now.mono >= self._repeat_at:
            self._repeat_at = now.mono + _REPEAT_S
            self.retell()
        records = tuple(filter(None, map(self.records.get, sorted(self._untold))))
        self._untold.clear()
        return SiteNews(records) if records else None
