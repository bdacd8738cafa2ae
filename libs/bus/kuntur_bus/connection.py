"""A principal's connection to NATS: typed messages, requests and replies of any size."""

import asyncio
import contextlib
import itertools
import math
import os
import random
from collections.abc import Awaitable, Callable, Iterator, Sequence
from typing import Any, Self, TypeVar

from kuntur_bus import natspy
from kuntur_bus.chunks import CHUNK_BYTES, Assembler, split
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
from kuntur_bus.inbound import Delivery, Handler, Inbound
from kuntur_bus.natspy import Msg
from kuntur_bus.sieve import Sieve
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import (
    ANY_INSTANCE,
    EVERYONE,
    Address,
    Role,
    inbox_prefix,
    message_subject,
    messages_to,
    signing,
    signs_as,
)
from kuntur_proto.wire import (
    Chunk,
    ChunkTaken,
    Message,
    Refusal,
    SlowDown,
    WireError,
    decode_any,
    encode,
)

__all__ = ["Bus", "Delivery", "Handler"]

T = TypeVar("T", bound=Message)

_LONGEST_PAUSE_S = 2.0
_SUBSCRIBE_S = 2
_Replies = asyncio.Queue[bytes | BusError]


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
        self.inbound = Inbound(self.instance, self.reply)
        self.slowed_at = -math.inf
        """When a service last told this sender to slow down."""
        self._credentials = credentials
        self._main = Line()
        self._replier = Line(quiet=True)
        self._public = Line(quiet=True)
        """For users' requests. The server cuts off a connection that a flood has left far behind,
        and that must not be the one that leases and commits depend on."""
        self._public._ps = Sieve(self._public, self.inbound.lobby.ignored)
        self._inbox = f"{inbox_prefix(self.principal)}.{self.instance}"
        self._main.own_inbox = self._inbox
        self._numbers = itertools.count()
        self._waiting: dict[str, _Replies] = {}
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
                await bus._open(bus._public, servers, credentials.seed, ca, patient)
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
        self.inbound.close()
        await asyncio.gather(self._public.hang_up(), self._replier.hang_up(), self._main.hang_up())

    async def send(self, to: Address, message: Message, instance: str = EVERYONE) -> None:
        """At most once. What is sent while the server is away is dropped."""
        subject = message_subject(to, self.principal, instance)
        await self._publish_whole(self._main, subject, message)

    async def reply(self, reply_to: str, message: Message) -> None:
        if reply_to:
            client = self._replier if self._credentials.reply_seed else self._main
            await self._publish_whole(client, reply_to, message)

    async def request(self, to: Address, message: Message, answer: type[T], timeout_s: float) -> T:
        """Raises RefusedError for a `Refusal`, and another BusError for no answer. It asks again
        only when it is told to slow down, and then for as long as it is told so."""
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
        frames, chosen = self._frames(message), instance
        sent, pause_s = 0, 0.0
        while True:
            # Each chunk waits for its receipt, because the server cuts off a receiver that lags.
            is_last = sent == len(frames) - 1
            expected = (answers if is_last else ChunkTaken) | SlowDown
            answer = await self._exchange(to, chosen, frames[sent], expected, timeout_s)
            if isinstance(answer, SlowDown):
                self.slowed_at = monotonic()
                pause_s = min(max(2 * pause_s, answer.wait_s), _LONGEST_PAUSE_S)
                await asyncio.sleep(pause_s * random.uniform(1, 1.5))
                if answer.under_way:
                    sent, chosen = 0, instance
            elif is_last:
                return answer
            else:
                sent, chosen = sent + 1, answer.instance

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
            await self.inbound.receive(address, handler, msg)

        await self._subscribe(address, EVERYONE, deliver, "shared" if shared else "", senders)
        if address.name is not None:
            await self.listen_in_person(address, handler)

    async def listen_in_person(self, address: Address, handler: Handler) -> None:
        """Only to what is meant for this instance, as a standby does. It replaces the handler."""

        async def deliver(msg: Msg) -> None:
            await self.inbound.receive(address, self._handlers[address], msg)

        is_new = address not in self._handlers
        self._handlers[address] = handler
        if is_new:
            for instance in (self.instance, ANY_INSTANCE):
                await self._subscribe(address, instance, deliver)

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

    async def _subscribe(
        self,
        address: Address,
        instance: str,
        deliver: Callable[[Msg], Awaitable[None]],
        group: str = "",
        senders: Role | None = None,
    ) -> None:
        roles = [sender for sender, to in ROUTES if to is address.role]
        if senders or Role.USER not in roles or not self._credentials.reply_seed:
            await self._main.subscribe(messages_to(address, instance, senders), group, deliver)
            return
        for role in roles:
            line = self._public if role is Role.USER else self._main
            for word in signs_as(role):
                await line.subscribe(messages_to(address, instance, word), group, deliver)
        # Or word that the service is ready could reach a user before the server knows of this.
        with contextlib.suppress(natspy.errors.Error):
            await self._public.flush(_SUBSCRIBE_S)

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
            on_reconnect=None if line is self._public else self._on_reconnected,
            name=str(self.principal),
            disconnected_cb=None if line is self._public else self._on_disconnected,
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
