"""Dropping a flood before nats-py parses it, which takes about as long as it took to send."""

from collections.abc import Callable

from kuntur_bus.natspy import Client, parser


class Sieve(parser.Parser):
    def __init__(self, client: Client, unwanted: Callable[[], tuple[bytes, ...]]) -> None:
        """`unwanted` gives the endings of the subjects to drop."""
        super().__init__(client)
        self._unwanted = unwanted

    def reset(self) -> None:
        super().reset()
        self._rest = bytearray()

    async def parse(self, data: bytes = b"") -> None:
        self._rest += data
        if kept := take_frames(self._rest, self._unwanted()):
            await super().parse(kept)


def take_frames(buffer: bytearray, unwanted: tuple[bytes, ...]) -> bytes:
    """Takes all whole frames out of the buffer, and returns those that are wanted."""
    kept, at = bytearray(), 0
    while (end := buffer.find(b"\r\n", at)) >= 0:
        words, end = buffer[at:end].split(b" "), end + 2
        is_message = words[0].endswith(b"MSG")
        if is_message and (end := end + int(words[-1]) + 2) > len(buffer):
            break
        if not (is_message and words[1].endswith(unwanted)):
            kept += buffer[at:end]
        at = end
    del buffer[:at]
    return bytes(kept)
