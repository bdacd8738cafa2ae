"""A principal's connection to NATS: typed messages, requests and replies of any size."""

import asyncio
import contextlib
import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from kuntur_bus.chunks import CHUNK_BYTES, MAX_MESSAGE_BYTES, Assembler, split
from kuntur_bus.clock import monotonic
from kuntur_bus.credentials import Credentials
from kuntur_bus.dialing import Line
from kuntur_bus.errors import (
    BusError,
    NoAnswerError,
    NoConnectionError,
    NoListenerError,
    RefusedError,
)
from kuntur_bus.natspy import Msg
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import (
    ANY_INSTANCE,
    EVERYONE,
    Address,
    Principal,
    Role,
    inbox_prefix,
    message_subject,
    messages_to,
    sender_of,
    signing,
)
from kuntur_proto.wire import Chunk, ChunkTaken, Message, Refusal, WireError, decode_any, encode

log = logging.getLogger(__name__)
T = TypeVar("T", bound=Message)

_Replies = asyncio.Queue[bytes | BusError]


@dataclass(frozen=True, slots=True)
class Delivery:
    sender: Principal
    message: Message
    reply_to: str = ""
    """Empty unless the sender waits for an answer. Checked to be the sender's own inbox."""


Handler = Callable[[Delivery], None]
"""Handlers run one after another. One that waited for its commit would defeat group commit."""


class Bus:
    def __init__(self, credentials: Credentials) -> None:
        self.principal = signing(credentials.principal, credentials.admin, credentials.uid)
        self.instance = os.urandom(8).hex()
        self.closed = asyncio.Event()
        """Set when the server has ended the connection for good."""
        self.why_closed: BusError | None = None
        self.on_reconnect: list[Callable[[], None]] = []
        """Messages in both directions may have been lost."""
        self.stream_replicas = 0
        """How many servers are to keep each stream that is opened. 0: three in a cluster."""
        self.stalls: dict[str, str] = {}
        """The streams that a call has long been waiting for, and why."""
        self._credentials = credentials
        self._main = Line()
        self._replier = Line(quiet=True)
        self._inbox = f"{inbox_prefix(self.principal)}.{self.instance}"
        self._main.own_inbox = self._inbox
        self._numbers = itertools.count()
        self._waiting: dict[str, _Replies] = {}
        self._assembler = Assembler(MAX_MESSAGE_BYTES)
        self._handlers: dict[Address, Handler] = {}

    @classmethod
    async def connect(
        cls,
        servers: Sequence[str],
        credentials: Credentials,
        *,
        patient: bool = False,
        ca: str | None = None,
    ) -> Self:
        """A patient caller waits for a server to appear. Once connected, all wait out its loss,
        or go to another of the `servers`.

        `ca` is the certificate, as PEM text, that vouches for a server which speaks TLS.
        """
        bus = cls(credentials)
        try:
            await bus._open(bus._main, servers, credentials.seed, ca, patient)
            if credentials.reply_seed:
                await bus._open(bus._replier, servers, credentials.reply_seed, ca, patient)
            await bus._main.subscribe(f"{bus._inbox}.*", cb=bus._on_reply)
        except BaseException:
            await bus.close()
            raise
        return bus

    @property
    def is_connected(self) -> bool:
        return self._main.is_connected

    @property
    def is_clustered(self) -> bool:
        return bool(self._main._server_info.get("cluster"))

    async def close(self) -> None:
        await asyncio.gather(self._replier.hang_up(), self._main.hang_up())

    async def send(self, to: Address, message: Message, instance: str = EVERYONE) -> None:
        """At most once. What is sent while the server is away is dropped."""
        subject = message_subject(to, self.principal, instance)
        await self._publish_whole(self._main, subject, message)

    async def reply(self, reply_to: str, message: Message) -> None:
        if reply_to:
            client = self._replier if self._credentials.reply_seed else self._main
            await self._publish_whole(client, reply_to, message)

    async def request(self, to: Address, message: Message, answer: type[T], timeout_s: float) -> T:
        """Asks once. Raises RefusedError for a `Refusal`, and another BusError for no answer."""
        result: T = await self.request_any(to, message, answer, timeout_s)
        return result

    async def request_any(
        self,
        to: Address,
        message: Message,
        answers: Any,
        timeout_s: float,
        instance: str = EVERYONE,
    ) -> Any:
        """Like `request`, for a union of answers or for one instance."""
        *leading, last = self._frames(message)
        # Each chunk waits for its receipt, because the server cuts off a receiver that lags.
        for frame in leading:
            taken = await self._exchange(to, instance, frame, ChunkTaken, timeout_s)
            instance = taken.instance
        return await self._exchange(to, instance, last, answers, timeout_s)

    async def listen(
        self,
        address: Address,
        handler: Handler,
        *,
        shared: bool = False,
        senders: Role | None = None,
    ) -> None:
        """Each message to a shared address goes to one of the instances that listen there."""

        async def deliver(msg: Msg) -> None:
            await self._deliver(address, handler, msg)

        await self._main.subscribe(
            messages_to(address, senders=senders), "shared" if shared else "", deliver
        )
        if address.name is not None:
            await self.listen_in_person(address, handler)

    async def listen_in_person(self, address: Address, handler: Handler) -> None:
        """Only to what is meant for this instance, as a standby does. It replaces the handler."""

        async def deliver(msg: Msg) -> None:
            await self._deliver(address, self._handlers[address], msg)

        is_new = address not in self._handlers
        self._handlers[address] = handler
        if is_new:
            for instance in (self.instance, ANY_INSTANCE):
                await self._main.subscribe(messages_to(address, instance), cb=deliver)

    async def watch(self, subject: str, callback: Callable[[bytes], None]) -> None:
        """Plain subjects, such as those of live events."""

        async def deliver(msg: Msg) -> None:
            callback(msg.data)

        await self._main.subscribe(subject, cb=deliver)

    async def publish(self, subject: str, data: bytes) -> None:
        with contextlib.suppress(NoConnectionError):
            await self._publish(self._main, subject, data)

    async def call(
        self, subject: str, data: bytes, timeout_s: float, headers: dict[str, str] | None = None
    ) -> bytes:
        """A plain request, for the server's own API."""
        with self._expect() as (inbox, replies):
            await self._publish(self._main, subject, data, inbox, headers)
            return await _next_reply(replies, "JetStream", timeout_s)

    async def _open(
        self, line: Line, servers: Sequence[str], seed: str, ca: str | None, patient: bool
    ) -> None:
        async def on_closed() -> None:
            self.why_closed = self.why_closed or line.why_closed()
            self.closed.set()

        await line.open(
            servers,
            seed,
            ca,
            patient=patient,
            on_reconnect=self._on_reconnected,
            name=str(self.principal),
            disconnected_cb=self._on_disconnected,
            closed_cb=on_closed,
        )

    async def _on_disconnected(self) -> None:
        for replies in self._waiting.values():
            replies.put_nowait(NoAnswerError("the connection to the bus was lost"))

    async def _on_reconnected(self) -> None:
        for callback in self.on_reconnect:
            callback()

    def _frames(self, message: Message) -> list[bytes]:
        data = encode(message)
        if len(data) <= CHUNK_BYTES:
            return [data]
        return [encode(chunk) for chunk in split(f"{self.instance}.{next(self._numbers)}", data)]

    async def _publish_whole(self, client: Line, subject: str, message: Message) -> None:
        with contextlib.suppress(NoConnectionError):
            for frame in self._frames(message):
                await self._publish(client, subject, frame)

    @staticmethod
    async def _publish(
        client: Line,
        subject: str,
        data: bytes,
        reply: str = "",
        headers: dict[str, str] | None = None,
    ) -> None:
        if not client.is_connected:
            raise NoConnectionError("the connection to the bus is down")
        await client.publish(subject, data, reply, headers)

    @contextlib.contextmanager
    def _expect(self) -> Iterator[tuple[str, _Replies]]:
        # Whoever could guess an inbox could forge the answer.
        inbox = f"{self._inbox}.{os.urandom(12).hex()}"
        self._waiting[inbox] = replies = _Replies()
        try:
            yield inbox, replies
        finally:
            del self._waiting[inbox]

    async def _exchange(
        self, to: Address, instance: str, frame: bytes, answers: Any, timeout_s: float
    ) -> Any:
        assembler = Assembler()
        with self._expect() as (inbox, replies):
            subject = message_subject(to, self.principal, instance)
            await self._publish(self._main, subject, frame, inbox)
            data: bytes | None = None
            try:
                while data is None:
                    data = await _next_reply(replies, f"the {to}", timeout_s)
                    answer = decode_any(data, answers | Refusal | Chunk)
                    if isinstance(answer, Chunk) and (data := assembler.add(to, answer)):
                        answer = decode_any(data, answers | Refusal)
            except WireError as error:
                raise NoAnswerError(f"the answer of the {to} cannot be read: {error}") from None
        if isinstance(answer, Refusal):
            raise RefusedError(answer)
        return answer

    async def _on_reply(self, msg: Msg) -> None:
        if replies := self._waiting.get(msg.subject):
            nobody = msg.headers is not None and msg.headers.get("Status") == "503"
            replies.put_nowait(NoListenerError() if nobody else msg.data)

    async def _deliver(self, address: Address, handler: Handler, msg: Msg) -> None:
        try:
            sender = sender_of(msg.subject)
        except ValueError as error:
            log.warning("dropped a message: %s", error)
            return
        if msg.reply and not msg.reply.startswith(f"{inbox_prefix(sender)}."):
            log.warning("dropped a message from %s: its reply subject is not its own inbox", sender)
            return
        kinds = ROUTES[sender.role, address.role]
        try:
            message = decode_any(msg.data, kinds)
            if isinstance(message, Chunk):
                whole = self._assembler.add(sender, message, monotonic())
                if whole is None:
                    await self.reply(msg.reply, ChunkTaken(self.instance))
                    return
                message = decode_any(whole, kinds)
            if isinstance(message, Chunk):
                raise WireError("it is a chunk inside a chunk")
        except WireError as error:
            log.warning("refused a message from %s: %s", sender, error)
            reason = f"the {address} cannot read this message: {error}"
            await self.reply(msg.reply, Refusal(reason, "docs/protocol.md describes the messages"))
            return
        handler(Delivery(sender, message, msg.reply))


async def _next_reply(replies: _Replies, who: str, timeout_s: float) -> bytes:
    try:
        async with asyncio.timeout(timeout_s):
            reply = await replies.get()
    except TimeoutError:
        raise NoAnswerError(f"{who} did not answer within {timeout_s:g} s") from None
    if isinstance(reply, NoListenerError):
        raise NoListenerError(f"{who} is not running")
    if isinstance(reply, BusError):
        raise reply
    return reply
