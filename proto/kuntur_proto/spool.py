"""Files that a schedd keeps for its jobs: spooled inputs and outputs, and checkpoints.

They travel as the pieces of `kuntur_proto.files`, in parts that are numbered from 0. A part is
sent only when the one before it is `Stored`, and every request may be repeated.
"""

from typing import NamedTuple

from msgspec import field

from kuntur_classad import ClassAd
from kuntur_proto.files import Piece
from kuntur_proto.jobs import Count, JobId
from kuntur_proto.wire import Message

CHECKPOINT_NUMBER = "CheckpointNumber"
"""In the ad of a job that has a checkpoint. The first is 0."""


class SpooledInput(NamedTuple):
    """Parts `first` to `end - 1` of an upload hold this file or directory, under this name."""

    path: bytes
    name: bytes
    first: Count
    end: Count


class Upload(Message, frozen=True):
    """A part of the inputs of a reserved cluster. Answered with `Stored` or `ReservationLost`."""

    key: str
    cluster: Count
    part: Count
    pieces: tuple[Piece, ...]


class LookAt(Message, frozen=True):
    """Can the sender's account find this very file on the schedd's machine? Answer: `Seen`."""

    path: bytes
    inode: int


class Seen(Message, frozen=True):
    same: bool


class ListSpool(Message, frozen=True):
    """Asks for the first of what waits to be fetched. Answered with `SpoolPage`."""

    cluster: Count
    procs: tuple[Count, ...] | None = None
    """Only the outputs of these jobs. A user log belongs to the whole cluster."""
    after_run: Count = 0


class SpooledOutputs(Message, frozen=True):
    """What one run has sent back."""

    job: JobId
    run: Count
    ad: ClassAd
    """The attributes that say where the outputs go."""
    names: tuple[str, ...]
    """As in `Ended.outputs`."""
    parts: Count
    size_bytes: Count


class SpoolPage(Message, frozen=True):
    outputs: tuple[SpooledOutputs, ...] = ()
    """In the order of their runs."""
    logs: dict[bytes, bytes] = field(default_factory=dict)
    """Whole events, by the path of their user log."""
    log_mark: Count = 0
    obstacle: str = ""
    """Why the sender has nothing to fetch: the spool is another's, or has expired."""


class Download(Message, frozen=True):
    """Answered with a `Parcel`, or with `Gone`."""

    cluster: Count
    run: Count
    part: Count


class Gone(Message, frozen=True):
    """These outputs have been fetched meanwhile, or have expired."""


class Fetched(Message, frozen=True):
    """These runs' outputs, and the events up to the mark, are in place. Answered with `Stored`."""

    cluster: Count
    runs: tuple[Count, ...] = ()
    log_mark: Count = 0


class StoreCheckpoint(Message, frozen=True):
    """Answered with `Stored` or `Failed`; the last part, once the checkpoint is committed."""

    claim: str
    run: Count
    number: Count
    """Rises with each checkpoint that the run begins to send."""
    part: Count
    pieces: tuple[Piece, ...]
    last: bool


class FetchCheckpoint(Message, frozen=True):
    """Answered with a `Parcel`, which has a `rest` unless it is the last, or with `Failed`."""

    claim: str
    run: Count
    part: Count


SpoolCommand = Upload | LookAt | ListSpool | Download | Fetched
CheckpointRequest = StoreCheckpoint | FetchCheckpoint
