"""The executors that work on this machine, as their probes last found."""

import asyncio
import logging
from importlib.metadata import EntryPoint, entry_points

from kuntur_classad import ClassAd, Stored
from kuntur_config import Config
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.executors.images import DOCKER_SCHEME, image_of
from kuntur_startd.executors.interface import Executor, UnavailableError

log = logging.getLogger(__name__)


class Executors:
    def __init__(self) -> None:
        self._entries = sorted(entry_points(group="kuntur.executors"), key=lambda e: e.name)
        self._troubled: set[str] = set()
        self.working: list[Executor] = []

    @property
    def attributes(self) -> dict[str, Stored]:
        return {name: value for e in self.working for name, value in e.attributes.items()}

    async def probe(self, config: Config) -> list[Executor]:
        probes = (asyncio.to_thread(self._probe, entry, config) for entry in self._entries)
        return [executor for executor in await asyncio.gather(*probes) if executor]

    def choose(self, job: ClassAd) -> Executor | Failed | None:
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

    def _probe(self, entry: EntryPoint, config: Config) -> Executor | None:
        try:
            executor: Executor | None = entry.load()(config)
        except Exception as error:
            trouble = str(error) if isinstance(error, UnavailableError) else repr(error)
            if entry.name not in self._troubled:
                log.warning("no job will run in %s here: %s", entry.name, trouble)
            self._troubled.add(entry.name)
            return None
        self._troubled.discard(entry.name)
        return executor
