"""What a grid back end does. Each is a plugin in the entry-point group `kuntur.grid_backends`.

The entry point is named for the first word of a grid resource, and is an `OpenSite`. Every method
may be called again for the same job, also by a later router, and must then do no harm.
"""

from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from kuntur_classad import ClassAd
from kuntur_config import Config
from kuntur_jobspec.grid import Survey
from kuntur_proto.files import Piece
from kuntur_proto.handover import Attached
from kuntur_proto.jobs import Failed, JobId, Outcome, Usage
from kuntur_proto.users import User, assigned_uid

if TYPE_CHECKING:
    from kuntur_bus.service import Shell


class UnreachableError(Exception):
    """The site cannot be asked now. The router backs off, and then opens it afresh."""


class FilesError(Exception):
    """The source's schedd cannot read or write one of the job's files."""

    def __init__(self, failure: Failed) -> None:
        super().__init__(failure.reason)
        self.failure = failure


class Files(Protocol):
    """The source job's files, through its schedd. Both methods raise `FilesError`."""

    ad: ClassAd
    """The source's own, which says what its files are."""

    def inputs(
        self, only: Iterable[int] | None = None
    ) -> AsyncIterator[tuple[int, Sequence[Piece]]]:
        """As they would lie in scratch, each part with its index in `manifest.inputs`."""

    async def stage(self, pieces: Sequence[Piece]) -> None:
        """Outputs, under the names that they have in scratch."""


@dataclass(frozen=True, slots=True)
class Errand:
    """One attempt at one job. The queue's id and `run` tag its copy at the site."""

    run: int
    source: JobId
    owner: str
    ad: ClassAd
    """The job as it is to run there. After a restart of the router, the source's own ad."""
    files: Files
    spooled: bool = False
    """The source's files are not at the paths that its ad names."""
    remote_id: str = ""

    @property
    def user(self) -> User:
        """Only the source says under which account: a route or a hook has made `ad`."""
        return User(self.owner, assigned_uid(self.files.ad))


class State(Enum):
    IDLE = auto()
    RUNNING = auto()
    SUSPENDED = auto()
    HELD = auto()
    DONE = auto()
    """It has exited, and its results wait for `fetch`."""
    GONE = auto()
    """It was refused, removed or lost, or never arrived. It does not run, and never will."""
    UNKNOWN = auto()
    """It cannot be found, and yet may be running. The job is held."""


@dataclass(frozen=True, slots=True)
class Sighting:
    run: int
    state: State
    remote_id: str = ""
    outcome: Outcome | None = None
    """`Exited` when done, `Failed` when held, refused or unknown, else `Evicted` when gone."""
    starts: int = 0
    host: str = ""
    usage: Usage = field(default_factory=Usage)
    ad: ClassAd | None = None
    """The copy's, where the site has ads."""


class Site(Protocol):
    """One destination, for the jobs of one queue. Any method may raise `UnreachableError`."""

    async def recover(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        """Comes first. One for each errand, and for any other copy that this queue left there."""

    async def submit(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        """One for each."""

    async def watch(self) -> Sequence[Sighting]:
        """Waits until some copies have changed. Runs alongside the other methods."""

    async def cancel(self, runs: Sequence[int]) -> None:
        """`watch` tells when they are gone, or were done first."""

    async def fetch(self, errand: Errand) -> None:
        """Stages the results of a copy that is done, through `errand.files`."""

    async def forget(self, runs: Sequence[int]) -> None:
        """The source has committed their ends, so nothing of them need be kept."""

    async def close(self) -> None:
        """Lets go of connections. The copies go on."""


@dataclass(frozen=True, slots=True)
class SiteContext:
    words: tuple[str, ...]
    """The grid resource."""
    source: Attached
    find_config: Callable[[], Config]
    pool: Path
    """The directory of the router's own pool."""
    shell: "Shell"
    """For Kuntur's own back ends. It may change in any release."""
    schedd: str = ""
    """The source's name in that pool."""

    @property
    def config(self) -> Config:
        """The one in force: a reload replaces it."""
        return self.find_config()


OpenSite = Callable[[SiteContext], Site]
"""Does no I/O. Raises ValueError, with the cause and the cure, for words that it cannot serve."""

SurveySite = Callable[[Sequence[str], Config], Survey]
"""Optional, under the same name in the group `kuntur.grid_surveys`, for `kuntur site advertise`.

It is given the grid resource's words, and runs as whoever gave the command. It blocks, and raises
ConnectionError with the site's own words.
"""
