"""The configuration of running services: reading it, and having it read again."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import kuntur
from kuntur_classad import Diagnostic, InputError
from kuntur_cli.output import report
from kuntur_proto.admin import KnobValue, State
from kuntur_proto.subjects import Address

if TYPE_CHECKING:
    from kuntur.tools import ToolClient

RELOADED = "reloaded"
_REFUSED = "refused, and keeps its last good configuration"
_WILLING = "left as it is, since another service cannot apply the configuration"


class _Replica(NamedTuple):
    service: Address
    label: str
    instance: str | None = None
    is_silent: bool = False


async def knobs(client: "ToolClient", service: Address, names: list[str]) -> Sequence[KnobValue]:
    """As its oldest instance has them. Any other that differs is named in a warning."""
    shown = None
    for replica in await _replicas(client, service):
        if replica.is_silent:
            report(Diagnostic(f"{replica.label} does not answer", severity="warning"))
            continue
        values = await client.knobs(service, names, instance=replica.instance)
        shown = shown or values
        for knob, first in zip(values, shown, strict=True):
            if knob.value != first.value:
                message = f"{replica.label} has {knob.name} = {knob.value}"
                hint = "give its machine the same files, then run 'kuntur config reload'"
                report(Diagnostic(message, hint=hint, severity="warning"))
    return shown or ()


async def reload(client: "ToolClient", wanted: Sequence[Address]) -> dict[str, str]:
    """What became of it at each instance. If one would refuse, none is reloaded."""

    async def ask(replica: _Replica, *, rehearsal: bool = False) -> tuple[str, Sequence[object]]:
        try:
            return _WILLING if rehearsal else RELOADED, await client.reload(
                replica.service, rehearsal=rehearsal, instance=replica.instance
            )
        except kuntur.RefusedError as refusal:
            return _REFUSED, [refusal.diagnostic.message]
        except kuntur.KunturError as error:
            return "not reached", [error]

    found = await asyncio.gather(*(_replicas(client, service) for service in wanted))
    services = [replica for replicas in found for replica in replicas]
    rehearsals = await asyncio.gather(*(ask(s, rehearsal=True) for s in services))
    answers = dict(zip(services, rehearsals, strict=True))
    if all(outcome != _REFUSED for outcome, _ in rehearsals):
        willing = [service for service in services if answers[service][0] == _WILLING]
        answers.update(zip(willing, await asyncio.gather(*map(ask, willing)), strict=True))
    # Services that read the same files have the same things to say about them.
    report(*dict.fromkeys(str(remark) for _, remarks in answers.values() for remark in remarks))
    return {service.label: outcome for service, (outcome, _) in answers.items()}


async def _replicas(client: "ToolClient", service: Address) -> list[_Replica]:
    """If there is only one, or none answers, the service as a whole."""
    try:
        found = await client.instances(service)
    except kuntur.UnavailableError:
        found = []
    if len(found) <= 1:
        return [_Replica(service, str(service))]
    return [
        _Replica(
            service,
            f"{service} (pid {one.pid} on {one.host})",
            one.instance,
            one.state is State.SILENT,
        )
        for one in found
    ]


async def chosen(client: "ToolClient", role: str | None, name: str | None) -> list[Address]:
    services = [s for s in await client.services() if role in (None, s.role)]
    if found := [service for service in services if name in (None, service.name)]:
        return found
    wanted = f"{role or 'service'} named '{name}'" if name else role
    hint = "it has " + (", ".join(map(str, services)) or "none at present")
    raise InputError(Diagnostic(f"the pool has no {wanted}", hint=hint))
