"""The executors that work on this machine, as their probes last found."""

import asyncio
import logging

from kuntur_classad import ClassAd, Stored
from kuntur_classad.plugins import FAULTS, Group, Plugin, PluginError, by_name
from kuntur_config import Config
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.executors.images import DOCKER_SCHEME, image_of
from kuntur_startd.executors.interface import UnavailableError
from kuntur_startd.executors.plugged import Plugged

log = logging.getLogger(__name__)


class Executors:
    def __init__(self) -> None:
        self._plugins = [plugin for _, plugin in sorted(by_name(Group.EXECUTORS).items())]
        self._troubled: set[str] = set()
        self.working: list[Plugged] = []

    @property
    def attributes(self) -> dict[str, Stored]:
        return {name: value for e in self.working for name, value in e.attributes.items()}

    async def probe(self, config: Config) -> list[Plugged]:
        probes = (asyncio.to_thread(self._probe, plugin, config) for plugin in self._plugins)
        return [executor for executor in await asyncio.gather(*probes) if executor]

    def choose(self, job: ClassAd) -> Plugged | Failed | None:
        """None for a job that runs on the host, as one that names an image never does."""
        for executor in self.working:
            if executor.takes(job):
                return executor
        if not (image := image_of(job)):
            return None
        needed = "HasDocker" if image.startswith(DOCKER_SCHEME) else "HasSingularity"
        reason = (
            f"the execute machine has nothing that runs the image '{image}'; "
            f"add {needed} to the job's requirements"
        )
        return Failed(clip(reason), HoldCode.CANNOT_CREATE_PROCESS)

    def _probe(self, plugin: Plugin, config: Config) -> Plugged | None:
        try:
            made = plugin.load()(config)
            executor = None if made is None else Plugged(plugin, made)
        except FAULTS as error:
            is_worded = isinstance(error, UnavailableError | PluginError)
            if plugin.name not in self._troubled:
                trouble = str(error) if is_worded else plugin.failure(error)
                log.warning("no job will run in %s here: %s", plugin.name, trouble)
            self._troubled.add(plugin.name)
            return None
        self._troubled.discard(plugin.name)
        return executor
