"""From the words `kuntur SCHEDD [POOL]` to a connection."""

import asyncio
import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from kuntur.plugins import Site, SiteContext, UnreachableError
from kuntur_bus.connection import Bus
from kuntur_bus.errors import BusError, NoAnswerError, NoConnectionError, RefusedError
from kuntur_job_router.backends.kuntur.site import WATCH_S, KunturSite
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_pool.enrolment import home_ticket
from kuntur_pool.errors import explained
from kuntur_pool.tickets import PEER_NAME, Ticket, peer_file, read_ticket
from kuntur_proto.subjects import POOL, Address, Principal, Role, escape
from kuntur_proto.wire import Message

_TIMEOUTS_S = (WATCH_S + 2, 10, 30)
_MAX_NAME_CHARS = 200
_KNOB = "JOB_ROUTER_SCHEDD2_POOL"


def open_site(context: SiteContext) -> Site:
    words = context.words if context.words[1:] else (*context.words, context.schedd)
    if len(words) not in (2, 3) or not words[1] or len(escape(words[1])) > _MAX_NAME_CHARS:
        raise ValueError(
            f"'{' '.join(words)}' does not name a schedd; write 'kuntur SCHEDD', or "
            "'kuntur SCHEDD POOL' for one in another pool"
        )
    line = _Line(Address(Role.SCHEDD, words[1]), context.shell.bus)
    if len(words) == 3:
        line = _Line(line.schedd, partial(_ticket_at, _path(words[2], context)))
    return KunturSite(line, context.source, words)


def _path(pool: str, context: SiteContext) -> Path:
    """A user can choose the word, so only the admin's own is ever a path."""
    if re.fullmatch(PEER_NAME, pool):
        return peer_file(context.pool, pool)
    if "/" in pool and pool == context.config.text(_KNOB):
        return context.pool / pool
    raise ValueError(
        f"'{pool}' cannot name a pool; use the NAME of a ticket peers/NAME.json in this pool's "
        "directory, of letters, digits and . _ - :"
    )


def _ticket_at(path: Path) -> Ticket:
    if not path.is_dir():
        if ticket := read_ticket(path):
            return ticket
        raise PoolError(
            f"there is no ticket {path}; the other pool's admin makes one with 'kuntur site allow'"
        )
    cure = "have its admin make a ticket with 'kuntur site allow'"
    with explained(f"use the pool in {path}", cure):
        if path.stat().st_uid != os.geteuid():
            raise PoolError(f"the pool in {path} belongs to another account; {cure}")
    return home_ticket(PoolDirectory(path), Principal(Role.ROUTER, POOL))


class _Line:
    """Over the router's own connection, or over one that the first request makes."""

    def __init__(self, schedd: Address, way: Bus | Callable[[], Ticket]) -> None:
        self.schedd = schedd
        self._way = way
        self._own: Bus | None = None

    async def ask(self, request: Message, answers: object) -> Any:
        try:
            bus = self._way if isinstance(self._way, Bus) else await self._connect(self._way)
            for timeout_s in _TIMEOUTS_S[:-1]:
                try:
                    return await bus.request_any(self.schedd, request, answers, timeout_s)
                except NoAnswerError:
                    continue
            return await bus.request_any(self.schedd, request, answers, _TIMEOUTS_S[-1])
        except RefusedError:
            raise
        except (BusError, PoolError) as error:
            is_theirs = isinstance(error, NoConnectionError) and not isinstance(self._way, Bus)
            cause = "its pool is down, or has revoked the ticket: " if is_theirs else ""
            raise UnreachableError(f"{cause}{error}") from None

    async def close(self) -> None:
        if self._own:
            await self._own.close()

    async def _connect(self, find_ticket: Callable[[], Ticket]) -> Bus:
        if self._own is None:
            ticket = await asyncio.to_thread(find_ticket)
            if (credentials := ticket.credentials_of(Role.ROUTER)) is None:
                raise PoolError("its ticket is not for a router; make one with 'kuntur site allow'")
            self._own = await Bus.connect(ticket.servers, credentials, ca=ticket.ca)
        return self._own
