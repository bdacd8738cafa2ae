"""One connection to whichever of a pool's servers answers, and words for why none does."""

import asyncio
import contextlib
import logging
import random
import socket
import ssl
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from kuntur_bus import natspy
from kuntur_bus.errors import BusError, NoConnectionError, NotAdmittedError
from kuntur_bus.framing import WaryClient

log = logging.getLogger(__name__)
# nats-py starts TLS in a way that has asyncio say this at the end of each connection.
logging.getLogger("asyncio").addFilter(lambda record: "eof_received()" not in str(record.msg))

_RECONNECT_S = 0.2
_PING_S = 5
_PING_WITH_CHOICE_S = 1
"""A frozen or cut-off server gives no sign. It is left after `_PINGS` that it has not answered."""
_PINGS = 3
_CLOSE_S = 2
_REFUSALS = 4
"""A server that reloads its users also turns away whoever is halfway through connecting."""
_CREDENTIALS_REFUSED = "it refuses these credentials"
_NEW_TICKET = "they were removed or are another pool's, so ask the pool's admin for a new ticket"


class Line(WaryClient):
    """nats-py's client, which left to itself tries for ever, and waits for a frozen server.

    It overrides methods that are not public, which is why pyproject.toml names one minor version.
    """

    def __init__(self, *, quiet: bool = False) -> None:
        """`quiet` is for a second line, whose troubles with servers would be said twice."""
        super().__init__()
        self._log_level = logging.DEBUG if quiet else logging.WARNING
        self.own_inbox = ""
        """If the server denies this, the key does not go with the name that it is used under."""
        self._refusal: BusError | None = None
        self._urls: Sequence[str] = ()
        self._is_patient = self._is_open = self._is_closing = False
        self._dialled = ""
        self._troubles: dict[str, tuple[str, bool]] = {}
        """By server since the last success: what went wrong, and whether that was a refusal."""
        self._refusals: Counter[str] = Counter()
        self._last_said = ""

    async def open(
        self,
        servers: Sequence[str],
        seed: str,
        ca: str | None,
        *,
        patient: bool = False,
        on_reconnect: Callable[[], Awaitable[None]] | None = None,
        **options: Any,
    ) -> None:
        """Tries each server once, or if `patient` until one admits it or all have refused."""

        async def reconnected() -> None:
            log.log(self._log_level, "bus: connected to %s", self._dialled)
            self._forget_troubles()
            if on_reconnect:
                await on_reconnect()

        self._urls, self._is_patient = servers, patient
        try:
            await self.connect(
                random.sample(servers, len(servers)),
                # They are then tried in turn, so the one that has just failed comes last.
                dont_randomize=True,
                nkeys_seed_str=seed,
                tls=ssl.create_default_context(cadata=ca) if ca else None,
                max_reconnect_attempts=-1,
                reconnect_time_wait=_RECONNECT_S,  # type: ignore[arg-type]
                ping_interval=_PING_WITH_CHOICE_S if len(servers) > 1 else _PING_S,
                max_outstanding_pings=_PINGS,
                # Without a buffer, nothing that has already timed out is sent on reconnecting.
                pending_size=0,
                error_cb=self._on_error,
                reconnected_cb=reconnected,
                **options,
            )
        except (OSError, natspy.errors.Error) as error:
            self._drop()
            raise NoConnectionError(f"cannot connect to {', '.join(servers)}: {error}") from None
        except BaseException:
            self._drop()
            raise
        self._is_open = True
        self._forget_troubles()

    async def hang_up(self) -> None:
        if self.is_connected or self.is_reconnecting:
            with contextlib.suppress(OSError, natspy.errors.Error):
                await asyncio.wait_for(self.close(), _CLOSE_S)
        self._drop()

    @property
    def server_id(self) -> str:
        return str(self._server_info["server_id"])

    @property
    def were_credentials_refused(self) -> bool:
        return (_CREDENTIALS_REFUSED, True) in self._troubles.values()

    def why_closed(self) -> BusError:
        if self._refusal:
            return self._refusal
        if self.last_error and _explain(self.last_error)[0] == _CREDENTIALS_REFUSED:
            return NotAdmittedError(f"{self._dialled} has cut these credentials off; {_NEW_TICKET}")
        return BusError(f"{self._dialled} has closed the connection for good: {self.last_error}")

    async def _connect_to_server(self, s: Any) -> None:
        self._drop()
        self._dialled = s.uri.geturl()
        await super()._connect_to_server(s)

    async def _process_connect_init(self) -> None:
        # Not every step of the handshake has a time limit of its own.
        async with asyncio.timeout(3 * self.options["connect_timeout"]):
            await super()._process_connect_init()

    async def _attempt_reconnect(self) -> None:
        for task in (self._reading_task, self._flusher_task):
            if task:
                task.cancel()
        self._drop()
        # Whoever waits for these to be written would wait for ever.
        while self._flush_queue and not self._flush_queue.empty():
            if not (written := self._flush_queue.get_nowait()).done():
                written.set_result(None)
        await super()._attempt_reconnect()

    async def _close(self, status: int, do_cbs: bool = True) -> None:
        self._is_closing = True
        try:
            await super()._close(status, do_cbs)
        finally:
            self._is_closing = False

    def _drop(self) -> None:
        """An orderly close waits for the server to take what is unsent, and to end TLS."""
        if writer := getattr(self._transport, "_io_writer", None):
            writer.transport.abort()

    async def _on_error(self, error: Exception) -> None:
        if self._is_closing:  # It would hide the error that led to this.
            return
        if self.is_connected:
            # A denied publish and messages dropped for a slow consumer are reported only here.
            if (said := _explain(error)[0]) != self._last_said:
                log.warning("bus: %s", said)
            self._last_said = said
            if self.own_inbox and f'subscription to "{self.own_inbox.lower()}' in str(error):
                text = f"{self._dialled} does not let this ticket speak as {self.options['name']}"
                self._give_up(
                    NotAdmittedError(f"{text}; use the ticket that was made for that name")
                )
            return
        trouble = _explain(error)
        is_cut_off = isinstance(error, ConnectionResetError | BrokenPipeError)
        if is_cut_off or trouble[0] == _CREDENTIALS_REFUSED:
            self._refusals[self._dialled] += 1
            if self._refusals[self._dialled] < _REFUSALS:
                return
        is_news = self._troubles.get(self._dialled) != trouble
        self._troubles[self._dialled] = trouble
        if self._is_open:
            if self._is_refused_by_all():
                self._give_up(self._failure())
        elif self._is_refused_by_all() or (
            not self._is_patient and len(self._troubles) >= len(set(self._urls))
        ):
            raise self._failure()
        if is_news:
            log.log(self._log_level, "bus: waiting for %s: %s", self._dialled, trouble[0])

    def _give_up(self, refusal: BusError) -> None:
        self._refusal = refusal
        self._closing = asyncio.create_task(self.close())

    def _is_refused_by_all(self) -> bool:
        refusals = sum(refused for _, refused in self._troubles.values())
        return refusals >= len(set(self._urls))

    def _failure(self) -> NoConnectionError:
        by_cause: dict[str, list[str]] = {}
        for url, (cause, _) in sorted(self._troubles.items()):
            by_cause.setdefault(cause, []).append(url)
        text = "; nor to ".join(f"{', '.join(urls)}: {cause}" for cause, urls in by_cause.items())
        if self.were_credentials_refused:
            text += f"; {_NEW_TICKET}"
        refused = any(refused for _, refused in self._troubles.values())
        return (NotAdmittedError if refused else NoConnectionError)(f"cannot connect to {text}")

    def _forget_troubles(self) -> None:
        self._troubles.clear()
        self._refusals.clear()
        self._last_said = ""


def _explain(error: Exception) -> tuple[str, bool]:
    """The cause, and whether it is a refusal, which waiting does not cure."""
    match error:
        case ssl.SSLCertVerificationError():
            cure = "the ticket must name it as its certificate does, and hold that one's authority"
            return f"its certificate is refused ({error.verify_message.rstrip('.')}); {cure}", True
        case natspy.errors.SecureConnWantedError():
            return "it does not speak TLS, which the ticket asks for", True
        case natspy.errors.Error() if "authorization violation" in str(error).lower():
            return _CREDENTIALS_REFUSED, True
        case socket.gaierror():
            return "its name does not resolve", False
        case ConnectionRefusedError():
            return "nothing listens there", False
        case TimeoutError():
            return "it does not answer", False
    return str(error).removeprefix("nats: ") or type(error).__name__, False
