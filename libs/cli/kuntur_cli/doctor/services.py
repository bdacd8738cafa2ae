"""Asking every instance of every service how it is."""

import asyncio
import contextlib
import shlex
import time
from collections.abc import Iterator

from msgspec.structs import replace

from kuntur import KunturError
from kuntur.instances import ServiceInstance
from kuntur.tools import ToolClient
from kuntur_proto.admin import Finding, State
from kuntur_proto.sites import SITES_ONLY
from kuntur_proto.subjects import COLLECTOR, NEGOTIATOR, ROUTER, Address, Role

_AT_ONCE = 64
_SKEW_S = 5.0
_SLOW_START_S = 60.0
_ROUTE_KNOBS = ("JOB_ROUTER_ROUTE_NAMES", "JOB_ROUTER_ENTRIES", "JOB_ROUTER_ENTRIES_FILE")


class Round:
    """One visit to each service."""

    def __init__(self, client: ToolClient) -> None:
        self.findings: list[Finding] = []
        self.answering: list[ServiceInstance] = []
        self._client = client
        self._turns = asyncio.Semaphore(_AT_ONCE)

    @property
    def schedds(self) -> list[str]:
        return [i.name for i in self.answering if (i.service, i.state) == (Role.SCHEDD, "active")]

    async def make(self, expected: list[Address]) -> None:
        try:
            listed = await self._client.services()
        except KunturError:
            listed = []
        services = list(dict.fromkeys([COLLECTOR, NEGOTIATOR, *expected, *listed]))
        await asyncio.gather(*map(self._visit, services))
        with contextlib.suppress(KunturError):
            if listed:
                await self._find_missing(services)

    async def _find_missing(self, services: list[Address]) -> None:
        roles, add = {service.role for service in services}, self.findings.append
        if Role.SCHEDD not in roles:
            add(Finding("down", "the pool has no schedd", _start(Role.SCHEDD)))
        has_sites = await self._client.ads(constraint=SITES_ONLY, attributes=["Name"], limit=1)
        if Role.STARTD not in roles:
            text = "the pool has no startd, so no job can run in it"
            add(Finding("down", text, _start(Role.STARTD), "warning" if has_sites else "problem"))
        if ROUTER not in services and (has_sites or await self._has_routes()):
            text = "the pool has routes or sites, but no job router"
            add(Finding("down", text, _start(Role.ROUTER)))

    async def _has_routes(self) -> bool:
        for name in self.schedds:
            knobs = await self._client.knobs(Address(Role.SCHEDD, name), _ROUTE_KNOBS)
            if any(knob.value for knob in knobs):
                return True
        return False

    async def _visit(self, service: Address) -> None:
        async with self._turns:
            try:
                instances = await self._client.instances(service)
            except KunturError:
                if await self._client.listens(service):
                    self.findings.append(_frozen(str(service)))
                else:
                    cure = _start(service.role, service.name)
                    self.findings.append(
                        Finding("down", "it is not running", cure, where=str(service))
                    )
                return
            for one in instances:
                where = str(service)
                if len(instances) > 1:
                    where += f" (pid {one.pid} on {one.host})"
                found = await self._examine(service, one)
                self.findings += [replace(finding, where=where) for finding in found]

    async def _examine(self, service: Address, one: ServiceInstance) -> list[Finding]:
        asked_at = time.time()
        try:
            examined = await self._client.examine(service, one.instance)
        except KunturError:
            return [_frozen("")]
        self.answering.append(one)
        findings = [*examined.findings, *_skew(examined.time, asked_at, time.time())]
        if one.state is State.STARTING and (up_s := examined.time - one.started) > _SLOW_START_S:
            text = f"it is not at work yet, {up_s:.0f} s after it was started"
            findings.append(Finding("starting", text, "its log says what it waits for"))
        return findings


def _skew(theirs: float, asked_at: float, answered_at: float) -> Iterator[Finding]:
    """Their clock was read between the two readings of ours, however slow the answer."""
    for skew_s, side in ((theirs - answered_at, "ahead of"), (asked_at - theirs, "behind")):
        if skew_s > _SKEW_S:
            text = f"its clock is {skew_s:.0f} s {side} this machine's"
            cure = "run NTP on both: dates, run times and rules that read the clock are off"
            yield Finding("clock", text, cure)


def _frozen(where: str) -> Finding:
    cure = "look at its machine's load and network, and restart it if that lasts"
    return Finding("frozen", "it does not answer", cure, where=where)


def _start(role: Role, name: str | None = None) -> str:
    command = f"kuntur serve {role}"
    if name and role in (Role.SCHEDD, Role.STARTD):
        command += f" --name {shlex.quote(name)}"
    return f"start one with '{command}', or read the log of the one that has ended"
