"""What the startd tells the downloader."""

from kuntur_proto.wire import Message

WANTED = "_KUNTUR_URL_SCHEMES"
"""In the downloader's environment: the plugins to load while it can still read their modules."""


class Download(Message, frozen=True):
    url: bytes
    scheme: str
    path: bytes
    environment: dict[bytes, bytes]


class Downloaded(Message, frozen=True):
    size: int


class NotDownloaded(Message, frozen=True):
    cause: str
    number: int = 0
