"""A running service's configuration: showing it, and replacing it whole or not at all."""

import asyncio
import logging
import signal
import time
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from msgspec.structs import replace

from kuntur_bus.connection import Delivery
from kuntur_bus.errors import RefusedError
from kuntur_bus.service import Service, Shell
from kuntur_classad import Diagnostic, InputError
from kuntur_classad.usermap import install_maps
from kuntur_config import Config
from kuntur_config.usermaps import read_maps
from kuntur_pool.configs import describe_knob, require_fit
from kuntur_pool.drift import Drift
from kuntur_pool.log_lines import Lines, LogSettings
from kuntur_proto.admin import Examine, Examined, Finding, GetKnobs, KnobValues, Reload, Reloaded
from kuntur_proto.events import ServiceReloaded
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Principal, is_admin
from kuntur_proto.wire import Refusal

log = logging.getLogger(__name__)

_MAX_FINDINGS = 50
_READ_AT_START = (
    "SCHEDD_NAME",
    "STARTD_NAME",
    "EXECUTE",
    "ASSIGNED_UID_MIN",
    "ASSIGNED_UID_MAX",
    "DAEMON_LIST",
    "NATS_SERVER",
    "NATS_LISTEN",
    "WEB_LISTEN",
    "SEAT_TIMEOUT",
    "STREAM_REPLICAS",
    "METRICS_LISTEN",
)


class Configurable(Service, Protocol):
    def configure(self, config: Config) -> list[Diagnostic] | None:
        """Applies it, perhaps with warnings, or raises InputError having changed nothing."""


@runtime_checkable
class Rehearsing(Protocol):
    """A service that may refuse what `require_fit` passes, for reasons of its own machine."""

    def rehearse(self, config: Config) -> None:
        """Raises InputError if `configure` would. Changes nothing."""


@runtime_checkable
class Settling(Protocol):
    """A service for which a new configuration is not yet in force when `configure` returns."""

    async def settle(self) -> None:
        """Returns when it is."""


def require_admin(sender: Principal, config: Config) -> None:
    if not is_admin(sender, config.names("QUEUE_SUPER_USERS")):
        reason = f"{sender.name} has no admin's ticket and is not in QUEUE_SUPER_USERS"
        raise RefusedError(Refusal(reason))


class Reloading:
    """Runs a service, and answers `GetKnobs`, `Reload`, `Examine` and SIGHUP for it."""

    def __init__(
        self,
        shell: Shell,
        service: Configurable,
        config: Config,
        load: Callable[[], Config],
        lines: Lines,
    ) -> None:
        self._shell = shell
        self._service = service
        self._at_start = self._config = config
        self._load = load
        self._lines = lines
        self._drift = Drift(load)
        self._turn = asyncio.Lock()
        shell.answerers[Examine] = self._on_examine

    async def start(self) -> None:
        shell = self._shell
        shell.answerers |= {GetKnobs: self._on_get, Reload: self._on_reload}
        async with self._turn:
            install_maps(read_maps(self._config))
            loop = asyncio.get_running_loop()
            loop.add_signal_handler(signal.SIGHUP, lambda: shell.spawn(self._on_hangup()))
            await self._service.start()

    async def stop(self) -> None:
        await self._service.stop()

    async def _on_get(self, delivery: Delivery) -> KnobValues:
        assert isinstance(delivery.message, GetKnobs)
        try:
            return KnobValues(tuple(describe_knob(self._config, n) for n in delivery.message.names))
        except InputError as error:
            raise RefusedError(Refusal(clip(str(error)))) from None

    async def _on_examine(self, _: Delivery) -> Examined:
        findings = await self._drift.check(self._config)
        for warning in self._needing_restart(self._config):
            findings.append(Finding("config", warning.message, "restart it", "warning"))
        findings += [finding for check in self._shell.vitals.checks for finding in check()]
        clipped = (replace(finding, text=clip(finding.text)) for finding in findings)
        return Examined(tuple(clipped)[:_MAX_FINDINGS], time.time())

    async def _on_reload(self, delivery: Delivery) -> Reloaded | Refusal:
        assert isinstance(delivery.message, Reload)
        require_admin(delivery.sender, self._config)
        return await self._reload(rehearsal=delivery.message.rehearsal)

    async def _on_hangup(self) -> None:
        await self._reload()

    async def _reload(self, *, rehearsal: bool = False) -> Reloaded | Refusal:
        async with self._turn:
            try:
                # An `include command` may take its time, and leases must be kept meanwhile.
                config = await asyncio.to_thread(self._load)
                warnings = await asyncio.to_thread(require_fit, config, self._config)
                warnings += self._needing_restart(config)
                log_settings = LogSettings.read(config)
                maps = await asyncio.to_thread(read_maps, config)
                if rehearsal:
                    if isinstance(self._service, Rehearsing):
                        self._service.rehearse(config)
                    return Reloaded()
                warnings += self._service.configure(config) or []
            except InputError as error:
                errors = "\n".join([str(error), *getattr(error, "__notes__", ())])
                log.error("kept the last good configuration:\n%s", errors)
                self._shell.announce(ServiceReloaded, refused=clip(errors))
                return Refusal(clip(errors))
            install_maps(maps)
            self._lines.configure(log_settings)
            self._config = config
            if isinstance(self._service, Settling):
                await self._service.settle()
        for warning in warnings:
            log.warning("%s", warning)
        log.info("reloaded the configuration")
        self._shell.announce(ServiceReloaded)
        return Reloaded(tuple(clip(str(warning)) for warning in warnings))

    def _needing_restart(self, config: Config) -> list[Diagnostic]:
        return [
            Diagnostic(
                f"the new {name} takes effect at the next start",
                config.origin(name),
                severity="warning",
            )
            for name in _READ_AT_START
            if config.text(name) != self._at_start.text(name)
        ]
