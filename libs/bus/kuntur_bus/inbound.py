"""From a frame that has arrived to a handler's call: checked, in turn, joined and decoded."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from kuntur_bus.chunks import MAX_MESSAGE_BYTES, Assembler
from kuntur_bus.clock import monotonic
from kuntur_bus.lobby import Lobby, Request, is_outsider
from kuntur_bus.natspy import Msg
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import Address, Principal, inbox_prefix, sender_of
from kuntur_proto.wire import Chunk, ChunkTaken, Message, Refusal, SlowDown, WireError, decode_any

log = logging.getLogger(__name__)

_WAIT_S = 0.1


@dataclass(frozen=True, slots=True)
class Delivery:
    sender: Principal
    message: Message
    reply_to: str = ""
    """Empty unless the sender waits for an answer. Checked to be the sender's own inbox."""


Handler = Callable[[Delivery], None]
"""Handlers run one after another. One that waited for its commit would defeat group commit."""


class Inbound:
    def __init__(self, instance: str, reply: Callable[[str, Message], Awaitable[None]]) -> None:
        self.lobby = Lobby()
        self.slowed = 0
        """The requests that were turned away with `SlowDown`."""
        self._instance = instance
        self._reply = reply
        self._assembler = Assembler(MAX_MESSAGE_BYTES)
        self._decoding: set[asyncio.Task[None]] = set()

    async def receive(self, address: Address, handler: Handler, msg: Msg) -> None:
        try:
            sender = sender_of(msg.subject)
        except ValueError as error:
            log.warning("dropped a message: %s", error)
            return
        if msg.reply and not msg.reply.startswith(f"{inbox_prefix(sender)}."):
            log.warning("dropped a message from %s: its reply subject is not its own inbox", sender)
        elif is_outsider(sender):
            serve = partial(self._read, address, handler, sender, msg)
            await self.lobby.enter(sender, Request(serve, partial(self._slow_down, msg)))
        else:
            await self._read(address, handler, sender, msg)

    def close(self) -> None:
        self.lobby.close()
        for task in self._decoding:
            task.cancel()

    async def _read(self, address: Address, handler: Handler, sender: Principal, msg: Msg) -> None:
        kinds = ROUTES[sender.role, address.role]
        try:
            message = decode_any(msg.data, kinds)
            if isinstance(message, Chunk):
                now = monotonic()
                if is_outsider(sender) and not self._has_room(sender, message, now):
                    return await self._slow_down(msg)
                whole = self._assembler.add(sender, message, now)
                if whole is None:
                    return await self._reply(msg.reply, ChunkTaken(self._instance))
                if is_outsider(sender):
                    task = asyncio.create_task(
                        self._read_aside(address, handler, sender, msg, whole)
                    )
                    self._decoding.add(task)
                    return task.add_done_callback(self._decoding.discard)
                message = _decode_whole(whole, kinds)
        except WireError as error:
            return await self._refuse(address, sender, msg, error)
        return handler(Delivery(sender, message, msg.reply))

    def _has_room(self, sender: Principal, chunk: Chunk, now: float) -> bool:
        """A large message that has begun is taken to its end."""
        if chunk.index:
            return True
        return not self.lobby.is_behind(sender) and self._assembler.has_room(sender, now)

    async def _read_aside(
        self, address: Address, handler: Handler, sender: Principal, msg: Msg, whole: bytes
    ) -> None:
        """A million jobs take seconds to decode."""
        decode = partial(_decode_whole, whole, ROUTES[sender.role, address.role])
        try:
            message = await self.lobby.aside(sender, decode)
        except WireError as error:
            await self._refuse(address, sender, msg, error)
        else:
            handler(Delivery(sender, message, msg.reply))

    async def _slow_down(self, msg: Msg) -> None:
        self.slowed += 1
        await self._reply(msg.reply, SlowDown(_WAIT_S))

    async def _refuse(
        self, address: Address, sender: Principal, msg: Msg, error: WireError
    ) -> None:
        log.warning("refused a message from %s: %s", sender, error)
        reason = f"the {address} cannot read this message: {error}"
        await self._reply(msg.reply, Refusal(reason, "docs/protocol.md describes the messages"))


def _decode_whole(data: bytes, kinds: object) -> Message:
    message: Message = decode_any(data, kinds)
    if isinstance(message, Chunk):
        raise WireError("it is a chunk inside a chunk")
    return message
