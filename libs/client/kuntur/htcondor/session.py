"""The connection behind a Schedd or a Collector."""

import os
import weakref
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

from kuntur.ads import Ad
from kuntur.htcondor.errors import HTCondorIOError, HTCondorLocateError, translated
from kuntur.portal import Portal
from kuntur.projecting import fetch_to_evaluate
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd

_T = TypeVar("_T")

POOL = "KunturPool"
"""In a schedd's ad, the directory or ticket by which the Collector found it."""


class Session:
    """Connects on first use, and lets go once nothing refers to it."""

    def __init__(self, pool: str | os.PathLike[str] | None, schedd: str | None = None) -> None:
        if pool and not os.path.lexists(pool):
            raise HTCondorLocateError(
                f"there is no pool at '{pool}': Kuntur finds a pool by its directory or by a"
                " ticket, not by a host. Name one of those, or name none and set KUNTUR_POOL"
            )
        with translated(failed=HTCondorLocateError):
            self.client = ToolClient(pool or None, schedd=schedd)
        self._portal = Portal(self.client._link.start_afresh, self.client.close)
        weakref.finalize(self, self._portal.close)

    def call(
        self,
        request: Callable[[ToolClient], Awaitable[_T]],
        failed: type[Exception] = HTCondorIOError,
    ) -> _T:
        with translated(failed=failed):
            return self._portal.call(lambda: request(self.client))

    def schedd_name(self) -> str:
        async def find(client: ToolClient) -> str:
            await client.reach()
            return (await client._schedd()).name or ""

        return self.call(find, HTCondorLocateError)


def constraint_text(constraint: object) -> str | None:
    return None if constraint is None else str(constraint).strip() or None


async def projected(
    listing: Callable[..., Awaitable[list[Ad]]], projection: Iterable[str] | None
) -> list[ClassAd]:
    """As from HTCondor's daemons, an expression comes with the attributes that it refers to."""

    async def fetch(names: Sequence[str] | None) -> list[ClassAd]:
        return [ad.classad for ad in await listing(attributes=names)]

    names = attribute_names(projection)
    return list(await (fetch_to_evaluate(fetch, names) if names else fetch(None)))


def attribute_names(projection: Iterable[str] | None) -> list[str] | None:
    """An empty projection asks for everything."""
    names = [projection] if isinstance(projection, str) else projection or ()
    return [name for each in names for name in each.replace(",", " ").split()] or None
