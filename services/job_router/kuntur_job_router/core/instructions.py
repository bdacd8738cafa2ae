"""What a core asks its shell to do, and the answers that are not sightings."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_proto.jobs import Failed, JobId

Words = tuple[str, ...]
"""A destination, as a grid resource."""


class Parcel(NamedTuple):
    """An `Errand`, but for the way to its files."""

    run: int
    job: JobId
    source: ClassAd
    ad: ClassAd
    spooled: bool
    remote_id: str


@dataclass(frozen=True, slots=True)
class Open:
    """Open the site afresh, recover these copies, and then watch it."""

    site: Words
    parcels: tuple[Parcel, ...]


@dataclass(frozen=True, slots=True)
class Submit:
    site: Words
    parcels: tuple[Parcel, ...]


@dataclass(frozen=True, slots=True)
class Cancel:
    site: Words
    runs: tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Edit:
    site: Words
    changes: Mapping[int, ClassAd]


@dataclass(frozen=True, slots=True)
class Fetch:
    site: Words
    parcel: Parcel
    after_moves: bool = False
    """The schedd must first learn the names of the outputs, from a move that is under way."""


@dataclass(frozen=True, slots=True)
class Forget:
    site: Words
    runs: tuple[int, ...]


@dataclass(frozen=True, slots=True, eq=False)
class RunHook:
    hook: Kind
    job: JobId
    source: ClassAd
    copy: ClassAd
    """The source's ad, where there is no copy or its site has no ads."""
    route_text: str = ""


SiteInstruction = Open | Submit | Cancel | Edit | Fetch | Forget
Instruction = SiteInstruction | RunHook


class HookFailure(NamedTuple):
    reason: str


class Fetched(NamedTuple):
    outputs: tuple[str, ...] = ()
    output_bytes: int = 0
    failure: Failed | None = None
    """It holds the job. What came before it, such as stderr, is still delivered."""


class Fault(Enum):
    UNREACHABLE = auto()
    CRASHED = auto()
    """A call to the back end raised what it should not."""
    UNUSABLE = auto()
    """There is no such back end, or it cannot even say what became of its copies."""


class SiteFailure(NamedTuple):
    fault: Fault
    reason: str
    suspects: tuple[int, ...] = ()
    """The runs that the call which crashed was about."""
