"""The dashboard's clients: one for the pool, and one for each schedd."""

import math
from collections.abc import Mapping
from pathlib import Path

import kuntur

Query = Mapping[str, str]
"""The parameters of a request."""
Json = dict[str, object]

PATIENCE_S = 1.0
"""A page that says what is away is better than one that waits for it."""


class Pool:
    def __init__(self, ticket: Path) -> None:
        self._ticket = ticket
        self.client = kuntur.Client(ticket, patience_s=PATIENCE_S)
        self._schedds: dict[str, kuntur.Client] = {}

    async def aclose(self) -> None:
        for client in (self.client, *self._schedds.values()):
            await client.close()

    async def schedds(self) -> dict[str, kuntur.Client]:
        """Those that the collector knows now, in the order of their names."""
        names = [
            ad.string("Name") for ad in await self.client.ads("Scheduler", attributes=["Name"])
        ]
        for name in names:
            if name not in self._schedds:
                self._schedds[name] = kuntur.Client(
                    self._ticket, schedd=name, patience_s=PATIENCE_S
                )
        return {name: self._schedds[name] for name in names}

    async def schedd(self, name: str) -> kuntur.Client:
        if client := self._schedds.get(name) or (await self.schedds()).get(name):
            return client
        raise kuntur.RefusedError(f"the pool has no schedd named '{name}'")


def plain(ad: kuntur.Ad, names: tuple[str, ...]) -> Json:
    """Those of the attributes that come to something which JSON can hold."""
    values = ((name, ad.get(name)) for name in names)
    return {
        name: value
        for name, value in values
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value))
    }
