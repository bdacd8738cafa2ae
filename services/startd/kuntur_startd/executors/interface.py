"""The executors that drive the deputy themselves, and what the startd gives them for a run.

This is for Kuntur's own, and may change. Other packages have `kuntur.plugins.Executor`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from kuntur_classad import ClassAd, Stored
from kuntur_config import Config
from kuntur_pool.deputy import Deputy
from kuntur_proto.jobs import Evicted, Failed
from kuntur_startd.deputy.calls import Execute, Finished


class UnavailableError(Exception):
    """From a probe: the runtime is installed but does not work. The text goes to the log."""


@dataclass(frozen=True, slots=True)
class Site:
    job: ClassAd
    slot: ClassAd
    scratch: bytes
    mark: str
    """Belongs in the environment of the job's processes, and in the name of its container."""
    deputy: Deputy
    deadline: Callable[[], float]
    """No process of the job may start after this."""
    halted: Callable[[], bool]


class Engine(Protocol):
    @property
    def attributes(self) -> Mapping[str, Stored]:
        """For every slot's ad."""

    @property
    def sweeper(self) -> Sequence[str]:
        """A command that removes the containers whose marks begin with a further argument.

        Empty if nothing is left when their processes are gone.
        """

    def takes(self, job: ClassAd) -> bool: ...

    async def execute(self, site: Site, call: Execute) -> Finished | Failed | Evicted:
        """In the place of `site.deputy.call(call)`, which would run the job on the host.

        `Evicted` says that the machine is at fault, and has the executors probed again.
        """


Probe = Callable[[Config], Engine | None]
"""Called in a thread. None says that the runtime is not installed."""
