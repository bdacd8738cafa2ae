"""The router's shell: finds the pool's schedds, serves its share, and answers for the routes."""

import asyncio
import contextlib
import itertools
import logging

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.errors import BusError, RefusedError
from kuntur_bus.pages import fill_page, numeric_cursor, parse_constraint
from kuntur_bus.service import Shell
from kuntur_config import Config
from kuntur_job_router.accounts import Accounts
from kuntur_job_router.core import Core
from kuntur_job_router.division import Division
from kuntur_job_router.hooks import Hooks
from kuntur_job_router.report import route_ads, trial
from kuntur_job_router.settings import Settings
from kuntur_job_router.source import Workshop
from kuntur_job_router.vitals import route_figures, route_troubles
from kuntur_jobspec.routes import RouteTable, read_routes
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.serving import ServiceContext
from kuntur_proto.admin import State
from kuntur_proto.ads import AdUpdate, QueryAds, Resend
from kuntur_proto.commands import AdPage
from kuntur_proto.routing import RouterRequest, Trial, TryRoutes
from kuntur_proto.subjects import ADS, COLLECTOR, ROUTER, Address, Role, unescape
from kuntur_proto.wire import Refusal

log = logging.getLogger(__name__)

_COLLECTOR_S = 2.0
_SETTLE_S = 20.0
_OWN_SCHEDD_S = 60.0


class JobRouter:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._directory = PoolDirectory(context.pool)
        config, accounts = context.config, Accounts(shell)
        hooks, settings = Hooks(config, accounts), Settings.read(config)
        table = _logged(read_routes(config))
        self._workshop = Workshop(shell, context.pool, accounts, hooks, config, settings, table)
        self._division = Division(self._workshop)
        self._sources = self._division.sources
        self._boots: dict[str, str] = {}
        self._reloaded = asyncio.Event()
        self._reading = asyncio.Lock()
        shell.vitals.figures.append(lambda: route_figures(self._workshop.table, self._cores()))
        shell.vitals.checks.append(lambda: route_troubles(self._workshop.table, self._cores()))

    async def start(self) -> None:
        """Returns when no schedd that is up would start a job which a route wants."""
        shell = self._shell
        await shell.listen(ADS, self._on_ad, senders=Role.SCHEDD)
        await shell.listen(ROUTER, self._on_request)
        shell.bus.on_reconnect += [self._ask_for_ads, self._retry_sites]
        shell.seats.state = lambda: State.ACTIVE if self._sources else State.STANDBY
        shell.spawn(self._refresh())
        self._ask_for_ads()
        with contextlib.suppress(BusError):
            query = QueryAds(my_type="Scheduler", projection=("Name",))
            for ad in (await shell.bus.request(COLLECTOR, query, AdPage, _COLLECTOR_S)).ads:
                self._division.add(ad.string("Name"))
        # The schedd of `kuntur up` may be starting, as this router is.
        members = self._directory.roster().living()
        own = [unescape(m.escaped_name) for m in members if m.service == Role.SCHEDD]
        for schedd in own:
            self._division.add(schedd)
        await self._division.settled()
        for source in filter(None, map(self._sources.get, own)):
            await shell.briefly(source.attached.wait(), _OWN_SCHEDD_S)
        await self._all_tried()

    def configure(self, config: Config) -> None:
        settings = Settings.read(config)
        self._workshop.hooks.configure(config)
        self._workshop.config, self._workshop.settings = config, settings

    async def settle(self) -> None:
        """The rest of a reload, which may have to wait for a program and for the schedds."""
        for source in self._sources.values():
            source.forgive()
        await self._read_routes(reloading=True)
        self._reloaded.set()
        await self._all_tried()

    async def stop(self) -> None:
        await self._division.stop()
        self._workshop.accounts.stop()

    async def _all_tried(self) -> None:
        waits = [source.tried.wait() for source in self._sources.values()]
        await self._shell.briefly(asyncio.gather(*waits), _SETTLE_S)

    def _ask_for_ads(self) -> None:
        self._shell.spawn(self._shell.bus.send(Address(Role.SCHEDD), Resend()))

    def _on_ad(self, delivery: Delivery) -> None:
        """A schedd sends its ad as soon as it starts. Only that it has started is of interest."""
        assert isinstance(delivery.message, AdUpdate)
        if self._shell.stopping.is_set():
            return
        schedd, boot = delivery.sender.name, delivery.message.position.boot
        before, self._boots[schedd] = self._boots.get(schedd), boot
        self._division.add(schedd)
        if (source := self._sources.get(schedd)) and (
            before not in (None, boot) or (source.tried.is_set() and not source.attached.is_set())
        ):
            source.start_over()
        if before != boot:
            self._retry_sites()

    def _retry_sites(self) -> None:
        """What kept them away may be over, so none sits out a pause that has grown meanwhile."""
        for source in self._sources.values():
            source.retry_sites()

    async def _refresh(self) -> None:
        while True:
            self._reloaded.clear()
            try:
                await asyncio.wait_for(
                    self._reloaded.wait(), self._workshop.table.refresh_s or None
                )
            except TimeoutError:
                await self._read_routes(reloading=False)

    async def _read_routes(self, *, reloading: bool) -> None:
        async with self._reading:
            table = await asyncio.to_thread(read_routes, self._workshop.config)
            if reloading or table.version != self._workshop.table.version:
                self._workshop.table = _logged(table)
                for source in self._sources.values():
                    source.on_configured()

    def _on_request(self, delivery: Delivery) -> None:
        assert isinstance(delivery.message, RouterRequest)
        schedd = delivery.message.schedd
        if schedd is None or self._speaks_for(schedd):
            self._shell.answer(delivery, self._answer(delivery.message))

    def _speaks_for(self, schedd: str) -> bool:
        """Every router hears a question about a schedd, and one answers."""
        seats = self._shell.seats
        return (self._division.server_of(schedd) or seats.peers[0]) == seats.me.id

    def _lists_bare_routes(self) -> bool:
        """While no schedd's jobs are routed, one router shows the routes as they are written."""
        seats, routed = self._shell.seats, self._workshop.settings.destination
        servers = {self._division.server_of(name) for name in self._division.known if routed(name)}
        return not servers - {None, seats.me.id} and (
            seats.me.id in servers or seats.me.id == seats.peers[0]
        )

    def _cores(self, schedd: str | None = None) -> dict[str, Core]:
        return {
            name: source.core
            for name, source in sorted(self._sources.items())
            if source.core and schedd in (None, name)
        }

    async def _answer(self, request: RouterRequest) -> AdPage | Trial:
        cores = self._cores(request.schedd)
        if isinstance(request, TryRoutes):
            policy = self._workshop.policy(request.schedd)
            return trial(policy, cores.get(request.schedd), request.job, clock.now())
        if request.schedd is not None and not cores:
            hint = f"the pool's schedds are: {', '.join(sorted(self._division.known))}"
            raise RefusedError(Refusal(f"the router serves no schedd '{request.schedd}' now", hint))
        is_routing = any(core.desk.policy.destination for core in cores.values())
        if request.schedd is None and not is_routing and not self._lists_bare_routes():
            return AdPage([])
        ads = enumerate(route_ads(self._workshop.table, cores, clock.now()), 1)
        rest = itertools.islice(ads, numeric_cursor(request.cursor, 0), None)
        return fill_page(rest, parse_constraint(request.constraint), request)


def _logged(table: RouteTable) -> RouteTable:
    names = ", ".join(route.name for route in table.routes) or "none"
    log.info("the routes, at version %s: %s", table.version, names)
    for route in table.routes:
        if route.error:
            log.warning("the route %s is broken: %s", route.name, route.error)
    for warning in table.warnings:
        log.warning("%s", warning)
    return table
