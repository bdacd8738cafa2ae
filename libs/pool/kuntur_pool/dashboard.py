"""The dashboard's place in a pool: where it listens, its token, and the ticket that it reads with.

The dashboard itself knows only the public API. This runs it as one of the pool's services.
"""

import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import Lock, Stored, load, store
from kuntur_pool.layout import LOOPBACK, Endpoint
from kuntur_pool.nats_server import free_port
from kuntur_pool.roster import Process
from kuntur_pool.tickets import Ticket, write_ticket
from kuntur_proto.subjects import WEB

if TYPE_CHECKING:
    from kuntur_bus.service import Shell
    from kuntur_pool.serving import ServiceContext

PORT = 9620
"""For a WEB_LISTEN that names only a host."""
_DOOR, _TOKEN = "door.json", "dashboard-token.json"

Serving = Callable[[Path, socket.socket, str], AbstractAsyncContextManager[None]]
"""Serves the pool of this ticket, on this socket, to those who have this token."""


class Door(Stored, frozen=True):
    url: str
    port: int
    process: Process


class _Token(Stored, frozen=True):
    token: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[\w-]{16,}", self.token, re.ASCII):
            raise ValueError("a token has at least 16 letters, digits, - and _")


class Settings(NamedTuple):
    listen: Endpoint | None
    url: str


def read_settings(config: Config) -> Settings:
    listen, url = config.text("WEB_LISTEN"), config.text("WEB_URL")
    if url and not re.fullmatch(r"https?://[^\s/?#][^\s?#]*", url):
        message = f"WEB_URL is '{url}', which is not a URL such as https://example.org/kuntur"
        raise InputError(Diagnostic(message, config.origin("WEB_URL")))
    try:
        return Settings(Endpoint.parse(listen, PORT) if listen else None, url)
    except ValueError as error:
        raise InputError(Diagnostic(f"WEB_LISTEN: {error}", config.origin("WEB_LISTEN"))) from None


def open_doors(directory: PoolDirectory) -> list[Door]:
    """Of the dashboards that run from this directory now."""
    doors = (load(file, Door, "delete it") for file in directory.state_folder.glob(f"*/{_DOOR}"))
    return [door for door in doors if door and door.process.is_alive()]


def token_in(state_folder: Path) -> str:
    """New if there is none. The dashboards of one directory share it."""
    with Lock.at(state_folder / "dashboard-token.lock") as lock:
        lock.take()
        known = load(state_folder / _TOKEN, _Token, "delete it, and restart the dashboard")
        if known is None:
            store(state_folder / _TOKEN, known := _Token(secrets.token_urlsafe(24)))
        return known.token


class Dashboard:
    def __init__(
        self, serving: Serving, ticket: Ticket | Path, shell: "Shell", context: "ServiceContext"
    ) -> None:
        self._shell = shell
        self._serving = serving
        self._ticket = ticket
        self._state = context.state
        self._config = context.config
        self._running = AsyncExitStack()

    async def start(self) -> None:
        if isinstance(ticket := self._ticket, Ticket):
            # In a pool's home, a client would otherwise take the credentials of its admin.
            write_ticket(file := self._state / "ticket.json", ticket)
            ticket = file
        listener = self._running.enter_context(self._listen())
        token = token_in(self._state.parent)
        await self._running.enter_async_context(self._serving(ticket, listener, token))
        self._at = Endpoint(*listener.getsockname()[:2])
        self.configure(self._config)
        await self._shell.listen(WEB, lambda _: None)  # The shell answers all that may come.

    def configure(self, config: Config) -> None:
        at = self._at
        if at.is_everywhere:
            at = Endpoint(config.text("FULL_HOSTNAME"), at.port)
        url = (read_settings(config).url or f"http://{at}").rstrip("/") + "/"
        store(self._state / _DOOR, Door(url, at.port, Process.of(os.getpid())))

    async def stop(self) -> None:
        await self._running.aclose()

    def _listen(self) -> socket.socket:
        """Unless told where, it keeps the port of its last start, which open pages still call."""
        if (at := read_settings(self._config).listen) is None:
            last = load(self._state / _DOOR, Door, "delete it")
            with suppress(OSError):
                return socket.create_server((LOOPBACK, free_port(last.port if last else 0)))
            at = Endpoint(LOOPBACK, 0)
        try:
            family = socket.AF_INET6 if ":" in at.host else socket.AF_INET
            return socket.create_server(at, family=family)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            message = f"the dashboard cannot listen at {at}: {cause}"
            hint = "set WEB_LISTEN to an address of this machine, with a port that is free"
            raise InputError(Diagnostic(message, self._config.origin("WEB_LISTEN"), hint)) from None
