"""Between a job router and the schedd that takes its copies. The router always asks.

A source's run has at most one copy, whose end the schedd keeps until `ForgetCopies`. All requests
but the first belong to a *session*, which ends with the schedd's process or with the source's next
`OpenCopies`. So a run that a new session does not list can never get a copy from an earlier one.
Every request may be repeated.
"""

from typing import Annotated

from msgspec import Meta, Struct, field

from kuntur_classad import AdTable, ClassAd
from kuntur_proto.files import Piece
from kuntur_proto.handover import Fence
from kuntur_proto.jobs import Count, JobId, JobStatus, Outcome, Seconds, Usage
from kuntur_proto.reasons import Reason
from kuntur_proto.spool import SpooledInput
from kuntur_proto.users import Uid
from kuntur_proto.wire import Message

Name = Annotated[str, Meta(min_length=1, max_length=1000)]


class OpenCopies(Message, frozen=True):
    """Answered with `CopiesOpened`, or refused if the source has shown a later fence."""

    source: Name
    """Names the source's queue. Routers of different names never share a source."""
    fence: Fence


class CopiesOpened(Message, frozen=True):
    session: Count
    view: str
    """As in `ClusterReserved`."""
    runs: tuple[Count, ...] = ()
    """Those that have a copy. The watch begins with them."""


class SessionLost(Message, frozen=True):
    """Can answer any request of a session. Nothing was done."""


class StoreInputs(Message, frozen=True):
    """A part of the inputs for `PlaceCopies` of this number. Answered with `Stored`."""

    session: Count
    number: Count
    owner: Name
    part: Count
    pieces: tuple[Piece, ...]


class Batch(Struct, frozen=True, omit_defaults=True):
    """Those of its jobs that are admitted become one cluster."""

    owner: Name
    runs: tuple[Count, ...]
    jobs: AdTable
    spooled: tuple[SpooledInput, ...] | None = None
    """As in `Submit`. Only a request's first batch can have stored inputs."""
    owner_uid: Uid | None = None
    """The owner's assigned uid. It counts only from the pool's own router."""


class PlaceCopies(Message, frozen=True):
    session: Count
    number: Count
    """Rises with each such request of the session."""
    oldest: Count
    """The lowest number that is still awaited. A request below it is a late repeat, and void."""
    batches: tuple[Batch, ...]


class Placed(Message, frozen=True):
    jobs: dict[int, JobId] = field(default_factory=dict)
    """By run."""
    refused: dict[int, Reason] = field(default_factory=dict)


class WatchCopies(Message, frozen=True):
    """Answered with `CopyNews` as soon as there is any, and else after `wait_s`."""

    session: Count
    seen: Count
    """The number of the last `CopyNews` that arrived. Asking again gives what was missed."""
    wait_s: Seconds


class CopyOutputs(Struct, frozen=True):
    """What one run of a spooled copy has sent back."""

    run: Count
    """The copy's own."""
    parts: Count
    names: tuple[str, ...]
    """As in `Ended.outputs`."""


class Copy(Struct, frozen=True, omit_defaults=True):
    run: Count
    job: JobId
    status: JobStatus
    """It is running from when its program has started until nothing of it is left."""
    own: ClassAd
    """What it does not share with its cluster."""
    dropped: tuple[str, ...] = ()
    starts: Count = 0
    usage: Usage = Usage()
    """Of all its runs."""
    outcome: Outcome | None = None
    """If it is completed, removed or held."""
    outputs: tuple[CopyOutputs, ...] = ()


class CopyNews(Message, frozen=True):
    number: Count
    clusters: dict[int, ClassAd] = field(default_factory=dict)
    """The shared ads of the copies in this message."""
    copies: tuple[Copy, ...] = ()


class CancelCopies(Message, frozen=True):
    """Removes those that have not completed. Answered with `Done`."""

    session: Count
    runs: tuple[Count, ...]


class EditCopies(Message, frozen=True):
    """Edits them as their owner would. Answered with `Done`."""

    session: Count
    changes: dict[int, ClassAd]


class ReadOutputs(Message, frozen=True):
    """Answered with a `Parcel`, or with `Failed`."""

    session: Count
    run: Count
    outputs: Count
    """The `run` of one of the copy's `CopyOutputs`."""
    part: Count


class ForgetCopies(Message, frozen=True):
    """Drops their ends and outputs, and removes any still in the queue. Answered with `Done`."""

    session: Count
    runs: tuple[Count, ...]


class Done(Message, frozen=True):
    refused: dict[int, Reason] = field(default_factory=dict)
    """The edits that were not made, by run."""


class AllowRouter(Message, frozen=True):
    """An admin says for whom another pool's router may place copies. Answered with `Guests`."""

    name: Name
    owners: tuple[Name, ...]
    """With none, the router loses all rights."""
    forget: bool = False
    """Then its copies are also removed, and their ends and outputs dropped."""
    uids: dict[Name, Uid] = {}  # noqa: RUF012
    """Of those owners whose accounts are assigned."""


class ListGuests(Message, frozen=True):
    """Answered with `Guests`."""


class Guest(Struct, frozen=True):
    name: str
    owners: tuple[str, ...]
    copies: Count


class Guests(Message, frozen=True):
    """The routers of other pools that the schedd lets in."""

    guests: tuple[Guest, ...] = ()


SessionRequest = PlaceCopies | WatchCopies | CancelCopies | EditCopies | ForgetCopies
CopyRequest = OpenCopies | SessionRequest | StoreInputs | ReadOutputs
GuestCommand = AllowRouter | ListGuests
