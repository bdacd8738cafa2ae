"""Splitting what is too large for one message, and putting it together again."""

from collections.abc import Hashable
from dataclasses import dataclass, field

from kuntur_proto.wire import Chunk, WireError

CHUNK_BYTES = 512 * 1024
"""Well under the server's 1 MiB: a payload that exceeds that with its headers closes the
connection for good."""

MAX_MESSAGE_BYTES = 1024 * 1024 * 1024
_ROOM_BYTES = 32 * 1024 * 1024
_ROOM_FOR_ALL_BYTES = 2 * MAX_MESSAGE_BYTES
_ABANDONED_AFTER_S = 60.0


def split(id: str, data: bytes, chunk_bytes: int = CHUNK_BYTES) -> list[Chunk]:
    starts = range(0, max(len(data), 1), chunk_bytes)
    return [Chunk(id, i, len(starts), data[at : at + chunk_bytes]) for i, at in enumerate(starts)]


@dataclass(slots=True)
class _Partial:
    heard_at: float
    count: int
    parts: list[bytes] = field(default_factory=list)
    size: int = 0


class Assembler:
    """Joins chunks that arrive in order. A message with a missing chunk is never delivered."""

    def __init__(self, sender_limit_bytes: float = float("inf")) -> None:
        self._limit_bytes = sender_limit_bytes
        self._senders: dict[Hashable, dict[str, _Partial]] = {}

    def has_room(self, sender: Hashable, now: float) -> bool:
        """For one more message. The sender's others count with the size that they will have."""
        self._drop_abandoned(now)
        chunks = sum(partial.count for partial in self._senders.get(sender, {}).values())
        held = sum(p.size for partials in self._senders.values() for p in partials.values())
        return chunks * CHUNK_BYTES < _ROOM_BYTES and held < _ROOM_FOR_ALL_BYTES

    def add(self, sender: Hashable, chunk: Chunk, now: float = 0.0) -> bytes | None:
        """The whole, if this chunk completes it. Raises WireError if it cannot be completed."""
        if chunk.count == 1:
            return chunk.data
        if chunk.index == 0:
            self._drop_abandoned(now)
            self._senders.setdefault(sender, {}).setdefault(chunk.id, _Partial(now, chunk.count))
        partials = self._senders.get(sender, {})
        partial = partials.pop(chunk.id, None)
        if partial is None or chunk.index > len(partial.parts):
            raise WireError(f"part {chunk.index + 1} of {chunk.count} came without those before it")
        if chunk.index == len(partial.parts):
            partial.parts.append(chunk.data)
            partial.size += max(len(chunk.data), 1024)
            partial.heard_at = now
        if partial.size + sum(other.size for other in partials.values()) > self._limit_bytes:
            raise WireError(f"it passes the limit of {self._limit_bytes} bytes in transit")
        if len(partial.parts) == chunk.count:
            return b"".join(partial.parts)
        partials[chunk.id] = partial
        return None

    def _drop_abandoned(self, now: float) -> None:
        for sender, partials in list(self._senders.items()):
            for id, partial in list(partials.items()):
                if now - partial.heard_at > _ABANDONED_AFTER_S:
                    del partials[id]
            if not partials:
                del self._senders[sender]
