"""File transfer under a claim. The startd asks in both directions, so it needs no listener.

Every request says all that its answer depends on and may be repeated, so a transfer carries on
across a restart of the schedd. File names are bytes, as they are to the kernel.
"""

from typing import Annotated

from msgspec import Meta, Struct

from kuntur_proto.jobs import Count
from kuntur_proto.wire import Message


class Piece(Struct, frozen=True, omit_defaults=True):
    """A directory, or a stretch of a file. A directory comes before what is in it."""

    name: bytes
    """A relative path. The receiver decides where it leads."""
    mode: Annotated[int, Meta(ge=0, le=0o777)]
    directory: bool = False
    offset: Count = 0
    data: bytes = b""
    crc32: Count = 0
    last: bool = True
    """The file ends with this piece."""


class Bookmark(Struct, frozen=True):
    """Where the next parcel begins. Only the sender reads it."""

    source: Count
    name: bytes
    offset: Count = 0
    version: str = ""
    """Of the file that is partly sent, to notice if it changes."""


class Bulk(Struct, frozen=True):
    """An input that is large enough to be worth keeping, and is sent only on request."""

    source: Count
    version: str
    """Differs if any of its names, modes or contents may differ."""


class Parcel(Message, frozen=True):
    pieces: tuple[Piece, ...]
    rest: Bookmark | None = None
    """None in the last parcel."""
    bulk: Bulk | None = None
    """Belongs between the pieces and the rest. In its own last parcel: as it is now."""


class FetchInputs(Message, frozen=True):
    """Answered with a `Parcel`, or with `Failed`."""

    claim: str
    run: Count
    start: Bookmark | None = None
    bulk: bool = False
    """Asks for the `Bulk` that `start` lies in, and nothing else."""


class StageOutputs(Message, frozen=True):
    """Answered with `Stored`, or with `Failed`."""

    claim: str
    run: Count
    pieces: tuple[Piece, ...] = ()
    part: Count = 0
    """How many such requests of this run have been answered with `Stored`."""


class StreamOutput(Message, frozen=True):
    """Stdout or stderr so far ends with this piece. Answered with `Stored`, or with `Failed`."""

    claim: str
    run: Count
    piece: Piece


class Stored(Message, frozen=True):
    """The pieces are written, and each file that ended is on disk."""
