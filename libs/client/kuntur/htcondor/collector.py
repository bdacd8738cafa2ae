"""Collector: the ads of a pool's slots and daemons."""

import os
from collections.abc import Iterable
from functools import partial
from typing import ClassVar

from kuntur.daemon_ads import pool_ads
from kuntur.htcondor.classad import ClassAd, ExprTree, quote
from kuntur.htcondor.enums import AdType, DaemonType
from kuntur.htcondor.errors import HTCondorLocateError, HTCondorValueError, Partial
from kuntur.htcondor.session import POOL, Session, attribute_names, constraint_text
from kuntur.projecting import fetch_to_evaluate
from kuntur_config import banners
from kuntur_proto.sites import SLOTS_ONLY

_MY_TYPES = {
    AdType.Any: None,
    AdType.Startd: "Machine",
    AdType.Slot: "Machine",
    AdType.Schedd: "Scheduler",
    AdType.Submitter: "Submitter",
    AdType.StartDaemon: "StartD",
    AdType.Master: "DaemonMaster",
    AdType.Collector: "Collector",
    AdType.Negotiator: "Negotiator",
}
_LOCATED = {
    DaemonType[name]: AdType[name]
    for name in ("Schedd", "Startd", "Master", "Collector", "Negotiator")
}
_LOCATION = ("Name", "Machine", "MyType", "MyAddress", "CondorVersion", "CondorPlatform")


class Collector(Partial):
    """`pool` is a pool's directory or a ticket; the default is KUNTUR_POOL."""

    _lacking: ClassVar = {
        "advertise": "see 'kuntur advertise'",
        "directQuery": "use query, as the collector hears of each change at once",
    }

    def __init__(self, pool: str | os.PathLike[str] | None = None) -> None:
        if not isinstance(pool, str | os.PathLike | None):
            raise HTCondorLocateError("a pool is named by one directory or ticket")
        self._session = Session(pool)

    def query(
        self,
        ad_type: AdType = AdType.Any,
        constraint: str | ExprTree | None = None,
        projection: Iterable[str] | None = None,
        statistics: str | None = None,
    ) -> list[ClassAd]:
        """An ad always has all the `statistics` that there are."""
        if not isinstance(ad_type, AdType):
            raise TypeError("ad_type must be an AdType")
        if ad_type not in _MY_TYPES:
            known = ", ".join(kind.name for kind in _MY_TYPES)
            raise HTCondorValueError(f"Kuntur has no ads of AdType.{ad_type.name}; it has {known}")
        fetch = partial(
            pool_ads, self._session.client, _MY_TYPES[ad_type], constraint_text(constraint)
        )
        names = attribute_names(projection)
        found = self._session.call(
            lambda _: fetch_to_evaluate(fetch, names) if names else fetch(None)
        )
        ads = list(map(ClassAd._of, found))
        for ad in ads:
            if ad_type is AdType.Schedd or ad.get("MyType") == "Scheduler":
                ad[POOL] = str(self._session.client.pool)
        return ads

    def locate(self, daemon_type: DaemonType, name: str | None = None) -> ClassAd | None:
        """Without a name, the schedd that `Schedd()` would use, or the first of its type."""
        if name is None and daemon_type == DaemonType.Schedd:
            name = self._session.schedd_name()
        attribute = (
            "Machine" if daemon_type == DaemonType.Startd and "@" not in str(name) else "Name"
        )
        constraint = None if name is None else f"{attribute} == {quote(name)}"
        return next(iter(self._locations(daemon_type, constraint)), None)

    def locateAll(self, daemon_type: DaemonType) -> list[ClassAd]:
        return self._locations(daemon_type, None)

    def _locations(self, daemon_type: DaemonType, constraint: str | None) -> list[ClassAd]:
        if daemon_type not in _LOCATED:
            asked = DaemonType(daemon_type).name
            raise HTCondorLocateError(f"a Kuntur pool has no daemon of DaemonType.{asked}")
        no_sites = f"{SLOTS_ONLY} && ({constraint or 'true'})"
        ads = self.query(_LOCATED[daemon_type], no_sites, _LOCATION)
        for ad in ads:
            for name, text in {"MyAddress": f"<{ad['Name']}>", **banners.attributes()}.items():
                ad.setdefault(name, text)
        return ads
