"""The way to a pool's services: connects on first use, and asks again through restarts."""

import asyncio
import contextlib
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kuntur.errors import OutcomeUnknownError, RefusedError, UnavailableError
from kuntur_bus import errors as bus_errors
from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_classad import ClassAd, Diagnostic, InputError
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_proto.admin import GetKnobs, KnobValues
from kuntur_proto.ads import QueryAds
from kuntur_proto.commands import AdPage
from kuntur_proto.subjects import COLLECTOR, Address, Role, unescape
from kuntur_proto.wire import Message

# What the bus logs reaches the caller as an exception, or is repaired by asking again.
for _name in ("kuntur_bus", "nats"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

ANSWER_S = 3.0
"""How long a first try waits. A service that dies with the request in hand gives no sign."""

_LONGEST_ANSWER_S = 30.0
_PAUSE_S = 0.2
_JOB_EVENTS = "kuntur.event.job.>"


def new_key() -> str:
    """Names one change, so that the schedd carries it out once however often it is sent."""
    return os.urandom(16).hex()


class Link:
    def __init__(
        self,
        directory: PoolDirectory,
        patience_s: float,
        ticket: str | os.PathLike[str] | None = None,
    ) -> None:
        self._ticket = ticket
        self.directory = directory
        self._patience_s = patience_s
        self._bus: Bus | None = None
        self._connecting = asyncio.Lock()
        self._known: set[Address] = set()
        self._watched: Bus | None = None
        self._sleepers: set[asyncio.Event] = set()

    async def close(self) -> None:
        bus, self._bus = self._bus, None
        if bus:
            await bus.close()

    async def ask(
        self,
        to: Address,
        message: Message,
        answers: object,
        *,
        answer_s: float = ANSWER_S,
        patience_s: float | None = None,
        if_unsure: str = "",
    ) -> Any:
        """Asks until there is an answer, the pool is down, or patience has run out.

        A message that changes something must carry a key, and `if_unsure` tells the user how to
        find out whether it took effect.
        """
        deadline = monotonic() + (self._patience_s if patience_s is None else patience_s)
        unanswered = False
        while True:
            try:
                answer = await (await self._connect()).request_any(to, message, answers, answer_s)
            except bus_errors.RefusedError as error:
                raise RefusedError(error.refusal.reason, error.refusal.hint) from None
            except UnicodeEncodeError as error:
                raise InputError(Diagnostic(f"'{error.object}' is not valid UTF-8")) from None
            except (bus_errors.BusError, PoolError) as error:
                if isinstance(error, bus_errors.NoAnswerError):
                    unanswered = True
                    answer_s = max(answer_s, min(2 * answer_s, _LONGEST_ANSWER_S))
                if isinstance(error, bus_errors.NoListenerError) and not unanswered:
                    await self._check_exists(to)
                if failure := self._reason_to_stop(error, deadline):
                    if unanswered and if_unsure:
                        cause = failure.diagnostic.message
                        text = f"{cause}, so it is unknown whether the request was carried out"
                        raise OutcomeUnknownError(text, if_unsure) from None
                    raise failure from None
                await asyncio.sleep(_PAUSE_S)
            else:
                self._known.add(to)
                return answer

    async def listens(self, service: Address) -> bool:
        """False only if it is certain that the service does not run now."""
        try:
            await (await self._connect()).request(service, GetKnobs(()), KnobValues, ANSWER_S)
        except (bus_errors.BusError, PoolError) as error:
            return not isinstance(error, bus_errors.NoListenerError)
        return True

    async def pages(
        self, to: Address, query: Any, patience_s: float | None = None
    ) -> list[ClassAd]:
        """The whole answer to a query that has a `cursor` and a `limit`."""
        ads: list[ClassAd] = []
        wanted = query.limit
        while True:
            page: AdPage = await self.ask(to, query, AdPage, patience_s=patience_s)
            ads += page.ads
            if page.cursor is None or (wanted is not None and len(ads) >= wanted):
                return ads[:wanted]
            left = None if wanted is None else wanted - len(ads)
            query = replace(query, cursor=page.cursor, limit=left)

    @contextlib.contextmanager
    def job_news(self) -> Iterator[asyncio.Event]:
        """An event that is set whenever some job may have changed. It is only a hint."""
        news = asyncio.Event()
        self._sleepers.add(news)
        try:
            yield news
        finally:
            self._sleepers.remove(news)

    async def _connect(self) -> Bus:
        async with self._connecting:
            if self._bus is None or self._bus.closed.is_set():
                await self.close()
                self._bus = await self._open()
                self._bus.on_reconnect.append(self._wake)
            if self._sleepers and self._watched is not self._bus:
                await self._bus.watch(_JOB_EVENTS, self._wake)
                self._watched = self._bus
            return self._bus

    async def _open(self) -> Bus:
        if self._ticket is None:
            return await Bus.connect(self.directory.servers(), self.directory.user_credentials())
        from kuntur_pool.tickets import read_ticket

        ticket = read_ticket(Path(self._ticket))
        if not ticket or not (credentials := ticket.credentials_of(Role.ROUTER)):
            raise PoolError(f"there is no site's ticket at {self._ticket}")
        return await Bus.connect(ticket.servers, credentials, ca=ticket.ca)

    def _wake(self, _event: bytes = b"") -> None:
        for news in self._sleepers:
            news.set()

    def _reason_to_stop(self, error: Exception, deadline: float) -> UnavailableError | None:
        if isinstance(error, PoolError):
            return UnavailableError(str(error))
        if self._ticket is None and not self.directory.is_up():
            message = f"the pool in {self.directory.path} has been stopped"
            return UnavailableError(message, "start it with 'kuntur up --detach'")
        if monotonic() >= deadline:
            return UnavailableError(str(error), "'kuntur ps' shows the pool's services")
        return None

    async def _check_exists(self, to: Address) -> None:
        """A schedd that is restarting is worth waiting for. A misspelt name is not."""
        if to.role is not Role.SCHEDD:
            return
        if to in self._known or to == Address(Role.SCHEDD, self.own_schedd()):
            return
        query = QueryAds(my_type="Scheduler", projection=("Name",))
        names = [ad.string("Name") for ad in await self.pages(COLLECTOR, query)]
        if to.name not in names:
            hint = f"its schedds are: {', '.join(names)}" if names else "it has none at present"
            raise UnavailableError(f"the pool has no schedd named '{to.name}'", hint)
        self._known.add(to)

    def own_schedd(self) -> str:
        """The one that runs, if any does: the files may have been changed, or broken, since."""
        if not any(variable.upper() == "_CONDOR_SCHEDD_NAME" for variable in os.environ):
            try:
                roster = self.directory.roster()
            except PoolError as error:
                raise UnavailableError(str(error)) from None
            for member in roster.members:
                if member.service == Role.SCHEDD and roster.is_up():
                    return unescape(member.escaped_name)
        return self.directory.config().text("SCHEDD_NAME")
