"""Serving one schedd: attaching to it, and attaching again whenever that has ended."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kuntur.plugins import SiteContext
from kuntur_bus import clock
from kuntur_bus.errors import BusError
from kuntur_bus.service import Shell
from kuntur_config import Config
from kuntur_job_router.accounts import Accounts
from kuntur_job_router.attachment import Attachment, DetachedError
from kuntur_job_router.core import Core
from kuntur_job_router.core.desk import Policy
from kuntur_job_router.core.instructions import Words
from kuntur_job_router.core.memory import Memory, pause_s
from kuntur_job_router.hooks import Hooks
from kuntur_job_router.settings import Settings
from kuntur_jobspec.routes import RouteTable
from kuntur_proto.handover import Attach, Attached
from kuntur_proto.subjects import Address, Role

log = logging.getLogger(__name__)

_ATTACH_S = 30.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.1, 30.0
_STEADY_S = 5.0


@dataclass(slots=True)
class Workshop:
    """What all of a router's sources work with. A reload replaces the last three."""

    shell: Shell
    pool: Path
    accounts: Accounts
    hooks: Hooks
    config: Config
    settings: Settings
    table: RouteTable

    def policy(self, schedd: str) -> Policy:
        settings = self.settings
        return Policy(
            self.table,
            self.hooks,
            settings.destination(schedd),
            settings.release_on_hold,
            settings.polling_s,
        )

    def greeting(self, schedd: str) -> Attach:
        if self.settings.destination(schedd) is None:
            return Attach(self.table.router_name, "false")
        return Attach(self.table.router_name, self.table.wants, self.table.reserves)


class Source:
    """Serves the schedd from when it is made until `stop`."""

    def __init__(self, workshop: Workshop, schedd: str) -> None:
        self.schedd = schedd
        self.attached = asyncio.Event()
        self.tried = asyncio.Event()
        """It is attached under the present configuration, or has found the schedd away."""
        self._workshop = workshop
        self._memory = Memory()
        self._greeting: Attach | None = None
        self._attachment: Attachment | None = None
        self._turn: asyncio.Task[None] | None = None
        self._failures = 0
        self._stopped = asyncio.Event()
        self._stopping = False
        workshop.shell.spawn(self._serve())

    @property
    def core(self) -> Core | None:
        return self._attachment.core if self._attachment else None

    def start_over(self) -> None:
        """At once, whether it is attached or pausing."""
        self._attachment, self._failures = None, 0
        self.attached.clear()
        self.tried.clear()
        if self._turn:
            self._turn.cancel()

    def on_configured(self) -> None:
        if self._greeting != self._workshop.greeting(self.schedd):
            self.start_over()
        elif self._attachment:
            self._attachment.core.configure(self._workshop.policy(self.schedd), clock.now())
            self._attachment.wake()

    def forgive(self) -> None:
        """The admin may have mended what made jobs fail, so none need sit out its pause."""
        self._memory.strikes.clear()

    def retry_sites(self) -> None:
        if self._attachment:
            self._attachment.core.retry_sites(clock.now())
            self._attachment.wake()

    async def stop(self) -> None:
        """Copies go on, and whoever serves the schedd next finds them."""
        self._stopping = True
        if self._attachment:
            await self._workshop.shell.briefly(self._attachment.flush())
        self.start_over()
        await self._stopped.wait()

    async def _serve(self) -> None:
        try:
            while not self._stopping:
                self._turn = asyncio.create_task(self._take_turn())
                await asyncio.wait([self._turn])
        finally:
            if self._turn:
                self._turn.cancel()
            self._stopped.set()

    async def _take_turn(self) -> None:
        began = clock.monotonic()
        try:
            await self._attach()
        except* (BusError, DetachedError) as errors:
            if self._attachment or not self._failures:
                log.info("not attached to schedd %s: %s", self.schedd, errors.exceptions[0])
        except* Exception:
            log.exception("failed to serve schedd %s, and starts over with it", self.schedd)
        steady = self._attachment and clock.monotonic() > began + _STEADY_S
        self._attachment, self._failures = None, 1 if steady else self._failures + 1
        self.attached.clear()
        self.tried.set()
        await asyncio.sleep(pause_s(self._failures, _FIRST_PAUSE_S, _LONGEST_PAUSE_S))

    async def _attach(self) -> None:
        workshop, schedd = self._workshop, self.schedd
        bus, self._greeting = workshop.shell.bus, workshop.greeting(schedd)
        attached = await bus.request(
            Address(Role.SCHEDD, schedd), self._greeting, Attached, _ATTACH_S
        )
        core = Core(workshop.policy(schedd), self._memory, clock.now(), attached.visited)
        context = partial(self._site_context, attached)
        self._attachment = Attachment(
            bus, schedd, attached, core, workshop.hooks, context, workshop.shell.counters
        )
        log.info("attached to schedd %s", schedd)
        self.attached.set()
        self.tried.set()
        await self._attachment.run()

    def _site_context(self, attached: Attached, words: Words) -> SiteContext:
        shop = self._workshop
        return SiteContext(words, attached, lambda: shop.config, shop.pool, shop.shell, self.schedd)
