"""What the schedd asks of its deputy. Every call may be repeated."""

from kuntur_pool.appending import LogProblem, Passage
from kuntur_pool.destinations import Destinations
from kuntur_pool.parcels import Source
from kuntur_proto.files import Bookmark, Parcel, Piece, Stored
from kuntur_proto.jobs import Failed
from kuntur_proto.spool import LookAt, Seen
from kuntur_proto.wire import Message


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
    sweep: bool = False
    """The job has had earlier runs."""


class AppendLogs(Message, frozen=True):
    logs: dict[bytes, list[Passage]]
    """By path."""
    reconcile: bool


class Appended(Message, frozen=True):
    problems: dict[bytes, LogProblem]


Call = ReadInputs | Stage | Stream | Publish | AppendLogs | LookAt
Answer = Parcel | Stored | Appended | Seen | Failed
