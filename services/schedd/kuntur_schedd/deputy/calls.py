"""What the schedd asks of its deputy. Every call may be repeated."""

from msgspec import Struct

from kuntur_pool.parcels import Source
from kuntur_proto.files import Bookmark, Parcel, Piece, Stored
from kuntur_proto.jobs import Failed
from kuntur_proto.wire import Message


class Destinations(Struct, frozen=True):
    """Where the job's ad says that its outputs go."""

    run: bytes
    """Tells this run's staging directories from all others."""
    iwd: bytes
    named: dict[bytes, bytes]
    """The path for each name that the ad mentions."""
    other_files: bool
    """Files of any other name may be put in Iwd."""
    directories: bool


class ReadInputs(Message, frozen=True):
    run: bytes
    sources: list[Source]
    start: Bookmark | None
    bulk: bool = False


class Stage(Message, frozen=True):
    to: Destinations
    pieces: tuple[Piece, ...]


class Stream(Message, frozen=True):
    to: Destinations
    piece: Piece


class Publish(Message, frozen=True):
    """Puts these outputs in their places, and drops whatever else was staged."""

    to: Destinations
    names: list[bytes]


class AppendLogs(Message, frozen=True):
    texts: dict[bytes, bytes]
    """Whole events, by the path of their log."""
    reconcile: bool


class Appended(Message, frozen=True):
    problems: list[str]


Call = ReadInputs | Stage | Stream | Publish | AppendLogs
Answer = Parcel | Stored | Appended | Failed
