"""Messages and stored records as bytes: the MessagePack array `[format version, body]`."""

from functools import cache
from typing import Any, TypeVar, cast

import msgspec

from kuntur_classad import AdTable, ClassAd
from kuntur_classad.ad import PackedAd

FORMAT_VERSION = 1
"""A new field with a default needs no new version: readers skip the fields they do not know."""

T = TypeVar("T")


class Message(msgspec.Struct, frozen=True, tag=True, omit_defaults=True):
    """A map whose `type` is the name of the class."""


class Refusal(Message, frozen=True):
    """The answer to any request that was understood but not carried out."""

    reason: str
    hint: str = ""


class SlowDown(Message, frozen=True):
    """The answer to any request that must wait. Send it again, unchanged, after `wait_s`."""

    wait_s: float
    under_way: bool = False
    """It was read whole, and repeats a command that is still being carried out. So one that came
    in chunks is sent from its first chunk, not from the one that this answers."""


class Chunk(Message, frozen=True):
    """One part of an encoded message or record that is too large for the bus."""

    id: str
    index: int
    count: int
    data: bytes


class ChunkTaken(Message, frozen=True):
    """Send the next chunk of the request, to this instance."""

    instance: str


class WireError(ValueError):
    """The bytes are not what was expected here."""


def _to_plain(value: object) -> object:
    if type(value) is PackedAd:
        return value.pack()
    if isinstance(value, ClassAd | AdTable):
        return value.to_plain()
    raise TypeError(f"a {type(value).__name__} cannot be sent")


def _from_plain(kind: type[ClassAd | AdTable], plain: object) -> object:
    return kind.from_plain(plain)


_encoder = msgspec.msgpack.Encoder(enc_hook=_to_plain)
_envelope = msgspec.msgpack.Decoder(tuple[int, msgspec.Raw])


@cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder[Any]:
    return msgspec.msgpack.Decoder(kind, dec_hook=_from_plain)


def encode(body: object) -> bytes:
    return _encoder.encode((FORMAT_VERSION, body))


def as_it_is_now(value: T) -> T:
    """Stands for the value inside a message that is encoded later. It is good for nothing else."""
    return cast(T, msgspec.Raw(_encoder.encode(value)))


def decode(data: bytes, kind: type[T]) -> T:
    body: T = decode_any(data, kind)
    return body


def decode_any(data: bytes, kinds: object) -> Any:
    """Like `decode`, for a union of types."""
    try:
        version, body = _envelope.decode(data)
        if version == FORMAT_VERSION:
            return _decoder(kinds).decode(body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise WireError(str(error)) from None
    raise WireError(f"it has format version {version}, and this Kuntur reads {FORMAT_VERSION}")
