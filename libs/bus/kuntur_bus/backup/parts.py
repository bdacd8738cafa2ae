"""What a backup holds of the streams. A stored format."""

from typing import Any

from kuntur_proto.subjects import Principal
from kuntur_proto.wire import Message


class LogBegins(Message, frozen=True, tag="log"):
    """Its pieces follow: those of the snapshot if it has one, then those of each entry."""

    writer: Principal
    has_snapshot: bool


class LogPiece(Message, frozen=True, tag="piece"):
    data: bytes
    is_last: bool
    """Of its snapshot or entry."""


class StreamBegins(Message, frozen=True, tag="stream"):
    name: str
    settings: dict[str, Any]
    first: int | None
    """The number of its first message. None if nothing depends on the numbers."""


class StreamMessage(Message, frozen=True, tag="message"):
    stream: str
    number: int
    subject: str
    data: bytes


Part = LogBegins | LogPiece | StreamBegins | StreamMessage
