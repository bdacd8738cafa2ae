"""Finding every instance of a service: one is asked, and it names its peers."""

import asyncio
from dataclasses import dataclass

from kuntur.errors import UnavailableError
from kuntur.link import Link
from kuntur_proto.admin import Describe, Description, Instance, State
from kuntur_proto.subjects import ANY_INSTANCE, Address


@dataclass(frozen=True, slots=True)
class ServiceInstance:
    service: str
    name: str
    instance: str
    """Its id, which is new at each start."""
    host: str
    pid: int
    started: float
    """Seconds since the epoch."""
    state: State
    holds: tuple[str, ...]
    counters: dict[str, int]
    metrics: str | None
    """The HOST:PORT of its HTTP endpoint."""


async def find_instances(
    link: Link, service: Address, patience_s: float | None = None
) -> list[ServiceInstance]:
    """The oldest first. Raises UnavailableError if none answers."""

    async def describe(peer: Instance) -> Description:
        try:
            found: Description = await link.ask(
                service, Describe(), Description, instance=peer.id, patience_s=0
            )
        except UnavailableError:
            return Description(peer, State.SILENT)
        return found

    first: Description = await link.ask(
        service, Describe(), Description, instance=ANY_INSTANCE, patience_s=patience_s
    )
    everyone = [first, *await asyncio.gather(*map(describe, first.peers))]
    return [_listed(service, one) for one in sorted(everyone, key=lambda d: d.instance.started)]


def _listed(service: Address, found: Description) -> ServiceInstance:
    it = found.instance
    return ServiceInstance(
        *(service.role, service.name or "", it.id, it.host, it.pid, it.started),
        *(found.state, found.holds, found.counters, found.metrics),
    )
