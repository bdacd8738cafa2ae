"""What every service shows of itself, whatever its work: pulse, endpoint, figures and troubles."""

import contextlib
import json
import logging
import time
from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from kuntur_bus.service import Shell
from kuntur_bus.vitals import Figure, Vitals
from kuntur_classad.plugins import Group, installed
from kuntur_config import Config
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import write_whole
from kuntur_pool.errors import PoolError
from kuntur_pool.layout import LOOPBACK, Endpoint
from kuntur_pool.probing import Probes
from kuntur_pool.pulse import BEAT_S, LOOP_DEATHS, STARTING, Heart
from kuntur_pool.room import check_room
from kuntur_pool.scraping import listen_at, metrics_place, target
from kuntur_proto.admin import Finding, State
from kuntur_proto.subjects import Principal

log = logging.getLogger(__name__)


class Monitor:
    def __init__(
        self, service: Principal, config: Config, directory: PoolDirectory, state: Path
    ) -> None:
        self.vitals = Vitals([self._figures], [self._troubles])
        self._service, self._state = service, state
        self._place = metrics_place(config)
        self._target_file = directory.targets_folder / f"{state.name}.json"
        self._shell: Shell | None = None
        self._is_ready = False
        self._not_listening = ""
        self._heart = Heart(state, service.role)

    @contextlib.asynccontextmanager
    async def watching(self) -> AsyncIterator[Vitals]:
        """From before the bus is reached: a service that waits for it is alive."""
        async with contextlib.AsyncExitStack() as stack:
            # The endpoint is no reason for a service, or a second one on its machine, not to work.
            for place in [self._place, Endpoint(LOOPBACK, 0)] if self._place else []:
                try:
                    listener, address = listen_at(place)
                except OSError as error:
                    self._not_listening = f"cannot listen on {place}: {error.strerror}"
                    log.warning("%s", self._not_listening)
                    continue
                probes = Probes(self._service.role, self.vitals, self._trouble)
                await stack.enter_async_context(probes.answering(listener))
                stack.enter_context(self._listed(address))
                break
            yield self.vitals

    def attend(self, shell: Shell) -> None:
        self._shell = shell
        shell.every(BEAT_S, self._beat)

    def at_work(self) -> None:
        self._is_ready = True
        self._beat()

    def ended_well(self) -> None:
        self._heart.stop()

    @contextlib.contextmanager
    def _listed(self, address: str) -> Iterator[None]:
        self.vitals.metrics_at = address
        with contextlib.suppress(OSError, PoolError):
            self._target_file.parent.mkdir(0o755, exist_ok=True)
            entries = json.dumps([target(address, *self._service)])
            write_whole(self._target_file, entries.encode(), 0o644)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                self._target_file.unlink()

    def _beat(self) -> None:
        self._heart.beat(self._trouble(), self.vitals.metrics_at)

    def _trouble(self) -> str | None:
        if self._shell and not self._shell.bus.is_connected:
            return "has lost the bus"
        if self._shell and self._shell.bus.stalls:
            return "cannot use its streams"
        return None if self._is_ready else STARTING

    def _figures(self) -> Iterator[Figure]:
        shell = self._shell
        state = shell.seats.state() if shell and self._is_ready else State.STARTING
        identity: dict[tuple[str, ...], float] = {(self._service.role, state): 1}
        yield Figure("kuntur_info", "This instance.", identity, ("role", "state"))
        yield Figure("kuntur_ready", "Whether /ready says so.", not self._trouble())
        for name, count in shell.counters.items() if shell else ():
            yield Figure(name, "As in 'kuntur status --services'.", count, kind="counter")

    def _troubles(self) -> Iterator[Finding]:
        assert self._shell is not None
        for stream, trouble in self._shell.bus.stalls.items():
            cure = "check the free space and the logs of the NATS servers; one may need a restart"
            yield Finding("store", f"it cannot use the stream {stream}: {trouble}", cure)
        if len(deaths := self._heart.recent_deaths()) >= LOOP_DEATHS:
            text = f"it has died {len(deaths)} times in the last {time.time() - deaths[0]:.0f} s"
            yield Finding("restarts", text, "read its log, and the kernel's for a lack of memory")
        if self._not_listening:
            cure = "give each service a port of its own in METRICS_LISTEN, or name only the host"
            yield Finding("metrics", f"it {self._not_listening}", cure, "warning")
        for plugin in (plugin for group in Group for plugin in installed(group) if plugin.trouble):
            restart = "restart the service, or the whole pool if 'kuntur up' runs it"
            cure = f"mend or uninstall {plugin.package} on its machine, then {restart}"
            yield Finding("plugin", plugin.trouble, cure)
        yield from check_room(self._state, "its state")
