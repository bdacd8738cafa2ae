"""All that the author of a plugin imports from Kuntur. docs/plugins.md says how it is used."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from kuntur.plugins.grid import (
    Errand,
    Files,
    FilesError,
    OpenSite,
    Sighting,
    Site,
    SiteContext,
    State,
    SurveySite,
    UnreachableError,
)
from kuntur_classad import ERROR, UNDEFINED, ClassAd, Diagnostic, InputError, Stored
from kuntur_config import Config
from kuntur_jobspec.grid import Survey
from kuntur_proto.files import Piece
from kuntur_proto.jobs import Evicted, Exited, Failed, Usage

__all__ = [
    "ERROR",
    "UNDEFINED",
    "ClassAd",
    "Config",
    "Diagnostic",
    "Errand",
    "Evicted",
    "Executor",
    "Exited",
    "Failed",
    "Files",
    "FilesError",
    "InputError",
    "OpenSite",
    "Piece",
    "Sighting",
    "Site",
    "SiteContext",
    "State",
    "SubmitCheck",
    "Survey",
    "SurveySite",
    "UnreachableError",
    "Usage",
]

SubmitCheck = Callable[[ClassAd], Iterable[Diagnostic] | None]
"""Is given a job as it would be queued. An error refuses it; a warning goes to its submitter."""


class Executor(Protocol):
    """What the function of an entry point in `kuntur.executors` makes of the startd's `Config`."""

    @property
    def attributes(self) -> Mapping[str, Stored]:
        """For every slot's ad."""

    def takes(self, job: ClassAd) -> bool: ...

    def wrap(self, job: ClassAd, slot: ClassAd, command: list[str]) -> Sequence[str]:
        """What to start in place of the job's `command`, as the job's account."""
