"""What this machine has for confining jobs: cgroups, and the executors that work."""

import asyncio
import contextlib
import logging
from collections.abc import Callable
from pathlib import Path

from kuntur_classad import Stored
from kuntur_config import Config
from kuntur_startd.cgroups import Cgroup, gain_controllers, own_cgroup
from kuntur_startd.executors.registry import Executors
from kuntur_startd.watchdog import Grounds

log = logging.getLogger(__name__)

_PROBE_INTERVAL_S = 300


class Facilities:
    def __init__(self, execute: Path, config: Config, home_mark: str) -> None:
        self.grounds = Grounds(execute, own_cgroup())
        self.executors = Executors()
        self.probe_wanted = asyncio.Event()
        self._home_mark = home_mark
        self._swept: set[str] = set()
        self._controllers: list[str] = []
        self.configure(config)
        self.probe_wanted.clear()

    @property
    def attributes(self) -> dict[str, Stored]:
        tracking: dict[str, Stored] = {
            "ProcessTracking": "cgroup" if self.cgroup_prefix else "tracing",
            "CgroupControllers": ",".join(self._controllers),
            "LimitsMemory": self._config.text("CGROUP_MEMORY_LIMIT_POLICY").lower() != "none",
        }
        return tracking | self.executors.attributes

    def configure(self, config: Config) -> None:
        self._config = config
        self.cgroup_prefix, self._controllers = "", []
        if (own := self.grounds.cgroup) and (base := config.text("BASE_CGROUP")):
            self.cgroup_prefix = base.replace("/", "_") + "."
            self._controllers = gain_controllers(own)
        self.probe_wanted.set()

    def cgroup_for(self, mark: str) -> Cgroup | None:
        own = self.grounds.cgroup
        return own.child(f"{self.cgroup_prefix}{mark}d") if own and self.cgroup_prefix else None

    async def probe(self) -> None:
        """An executor is offered only when it has removed the containers of earlier boots."""
        working = await self.executors.probe(self._config)
        for executor in working:
            if sweeper := list(executor.sweeper):
                if sweeper not in self.grounds.sweepers:
                    self.grounds.sweepers = [*self.grounds.sweepers, sweeper]
                if executor.name not in self._swept:
                    self._swept.add(executor.name)
                    await self._sweep_home(sweeper)
        self.executors.working = working

    async def keep_probing(self, on_probed: Callable[[], None]) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.probe_wanted.wait(), _PROBE_INTERVAL_S)
            self.probe_wanted.clear()
            await self.probe()
            on_probed()

    async def clean_up(self, mark: str) -> None:
        _complain(await asyncio.to_thread(self.grounds.clean_up, mark))

    async def _sweep_home(self, sweeper: list[str]) -> None:
        grounds = Grounds(self.grounds.execute, None, [sweeper])
        _complain(await asyncio.to_thread(grounds.sweep, self._home_mark))


def _complain(errors: list[Exception]) -> None:
    for error in errors:
        log.warning("cannot remove what a job has left: %s", error)
