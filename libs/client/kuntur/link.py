"""The way to a pool's services: connects on first use, and asks again through restarts."""

import asyncio
import contextlib
import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from kuntur.errors import OutcomeUnknownError, RefusedError, UnavailableError
from kuntur.precedent import Precedent
from kuntur_bus import errors as bus_errors
from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import Credentials
from kuntur_classad import ClassAd, Diagnostic, InputError
from kuntur_classad.table import AdChain
from kuntur_pool.directory import PoolDirectory, PoolError, account_name
from kuntur_proto.admin import Examine, Examined, GetKnobs, KnobValues
from kuntur_proto.ads import QueryAds
from kuntur_proto.commands import AdPage, JobPage
from kuntur_proto.subjects import COLLECTOR, EVERYONE, Address, Role
from kuntur_proto.wire import Message

# What the bus logs reaches the caller as an exception, or is repaired by asking again.
for _name in ("kuntur_bus", "nats"):
    logging.getLogger(_name).addHandler(logging.NullHandler())

ANSWER_S = 3.0
"""How long a first try waits. A service that dies with the request in hand gives no sign."""

_LONGEST_ANSWER_S = 30.0
_EXAMINE_S = 2.0
_PAUSE_S = 0.2
_JOB_EVENTS = "kuntur.event.job.>"


def new_key() -> str:
    """Names one change, so that the schedd carries it out once however often it is sent."""
    return os.urandom(16).hex()


class Link:
    def __init__(self, directory: PoolDirectory, patience_s: float) -> None:
        self.site_ticket: str | os.PathLike[str] | None = None
        self.directory = directory
        self.precedents = defaultdict[Address, Precedent](Precedent)
        self._patience_s = patience_s
        self._known: set[Address] = set()
        self.start_afresh()

    def start_afresh(self) -> None:
        """Forgets all that belongs to an event loop, so that another may take over."""
        self._bus: Bus | None = None
        self._connecting = asyncio.Lock()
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
        instance: str = EVERYONE,
    ) -> Any:
        """Asks until there is an answer, the pool is down, or patience has run out.

        A message that changes something must carry a key, and `if_unsure` tells the user how to
        find out whether it took effect.
        """
        patience_s = self._patience_s if patience_s is None else patience_s
        deadline, unanswered = monotonic() + patience_s, False
        while True:
            try:
                bus = await self._connect()
                answer = await bus.request_any(to, message, answers, answer_s, instance)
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
                if self._bus:  # A service that says "slow down" is there.
                    deadline = max(deadline, self._bus.slowed_at + patience_s)
                if failure := self._reason_to_stop(error, deadline):
                    if isinstance(error, bus_errors.NoAnswerError) and patience_s != 0:
                        failure = await self._why_silent(to, instance) or failure
                    if unanswered and if_unsure:
                        cause = failure.diagnostic.message
                        text = f"{cause}, so it is unknown whether the request was carried out"
                        raise OutcomeUnknownError(text, if_unsure) from None
                    raise failure from None
                await asyncio.sleep(_PAUSE_S)
            else:
                self._known.add(to)
                return answer

    async def reach(self) -> None:
        """Connects to the bus, or raises UnavailableError at the first failure."""
        try:
            await self._connect()
        except (bus_errors.BusError, PoolError) as error:
            raise self._reason_to_stop(error, deadline=0) or error from None

    async def listens(self, service: Address) -> bool:
        """False only if it is certain that the service does not run now."""
        try:
            await (await self._connect()).request(service, GetKnobs(()), KnobValues, ANSWER_S)
        except (bus_errors.BusError, PoolError) as error:
            return not isinstance(error, bus_errors.NoListenerError)
        return True

    async def pages(
        self, to: Address, query: Any, patience_s: float | None = None, instance: str = EVERYONE
    ) -> list[ClassAd]:
        """The whole answer to a query that has a `cursor` and a `limit`."""
        return list(await self.chain(to, query, patience_s, instance))

    async def chain(
        self, to: Address, query: Any, patience_s: float | None = None, instance: str = EVERYONE
    ) -> AdChain:
        """As `pages`, for a reader of columns."""
        parts: list[Sequence[ClassAd]] = []
        left = query.limit
        while True:
            page: AdPage | JobPage = await self.ask(
                to, query, AdPage | JobPage, patience_s=patience_s, instance=instance
            )
            ads = page.ads
            parts.append(ads if left is None or len(ads) <= left else ads[:left])
            left = None if left is None else left - len(parts[-1])
            if page.cursor is None or left == 0:
                return AdChain(parts)
            query = replace(query, cursor=page.cursor, limit=left)

    @contextlib.contextmanager
    def job_news(self) -> Iterator[asyncio.Event]:
        """An event that is set whenever some job may have changed. It is only a hint."""
        news = asyncio.Event()
        self._sleepers.add(news)
        try:
            yield news
        finally:
            self._sleepers.discard(news)

    async def _connect(self) -> Bus:
        async with self._connecting:
            if self._bus is None or self._bus.closed.is_set():
                why_closed = self._bus and self._bus.why_closed
                await self.close()
                if isinstance(why_closed, bus_errors.NotAdmittedError):
                    raise why_closed
                self._bus = await self._open()
                self._bus.on_reconnect.append(self._wake)
            if self._sleepers and self._watched is not self._bus:
                await self._bus.watch(_JOB_EVENTS, self._wake)
                self._watched = self._bus
            return self._bus

    async def _open(self) -> Bus:
        directory = self.directory
        if self.site_ticket:
            directory = PoolDirectory(directory.path, Path(self.site_ticket))
        ticket = directory.ticket()
        credentials = _credentials(directory, Role.ROUTER if self.site_ticket else Role.USER)
        return await Bus.connect(ticket.servers, credentials, ca=ticket.ca)

    def _wake(self, _event: bytes = b"") -> None:
        for news in self._sleepers:
            news.set()

    def _reason_to_stop(self, error: Exception, deadline: float) -> UnavailableError | None:
        if isinstance(error, PoolError | bus_errors.NotAdmittedError):
            return UnavailableError(str(error))
        if not self.site_ticket and self.is_stopped():
            message = f"the pool in {self.directory.path} has been stopped"
            return UnavailableError(message, "start it with 'kuntur up --detach'")
        if monotonic() >= deadline:
            is_far = self.site_ticket or not self.directory.is_supervised()
            if is_far and isinstance(error, bus_errors.NoConnectionError):
                is_home = not (self.site_ticket or self.directory.has_ticket)
                other = "start the pool's NATS server" if is_home else "ask the pool's admin"
                return UnavailableError(str(error), f"check the network, or {other}")
            return UnavailableError(str(error), self.where_to_look())
        return None

    async def _why_silent(self, to: Address, instance: str) -> UnavailableError | None:
        """A service answers only what it has stored, but can still say that it cannot store."""
        with contextlib.suppress(bus_errors.BusError, PoolError):
            bus = await self._connect()
            examined = await bus.request_any(to, Examine(), Examined, _EXAMINE_S, instance)
            for finding in examined.findings:
                if finding.check == "store":
                    text = f"the {to} does not answer, since {finding.text}"
                    return UnavailableError(text, "'kuntur doctor' says more")
        return None

    async def _check_exists(self, to: Address) -> None:
        """A schedd that is restarting is worth waiting for. A misspelt name is not."""
        if to.role is not Role.SCHEDD:
            return
        if to in self._known or to == Address(Role.SCHEDD, self._named_schedd()):
            return
        names = await self._schedds()
        if to.name not in names:
            hint = f"its schedds are: {', '.join(names)}" if names else "it has none at present"
            raise UnavailableError(f"the pool has no schedd named '{to.name}'", hint)
        self._known.add(to)

    async def own_schedd(self) -> str:
        """The one that is configured or in the ticket, else the pool's only one."""
        if name := self._named_schedd():
            return name
        deadline = monotonic() + self._patience_s
        while not (names := await self._schedds()) and monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(_PAUSE_S)
        if not names:
            raise UnavailableError("the pool has no schedd at present", self.where_to_look())
        if len(names) > 1:
            hint = "choose one with --schedd NAME, or set _CONDOR_SCHEDD_NAME"
            raise UnavailableError(f"the pool has several schedds: {', '.join(names)}", hint)
        return names[0]

    def user(self) -> str:
        """Whose jobs are submitted. A ticket says so, whatever the local account is."""
        with _unavailable():
            if self.directory.has_ticket:
                return _credentials(self.directory, Role.USER).principal.name
            return account_name()

    def is_stopped(self) -> bool:
        """Only of a pool on this machine can that be known without asking."""
        with _unavailable():
            return self.directory.is_supervised() and not self.directory.is_up()

    def where_to_look(self) -> str:
        command = "ps" if self.directory.is_supervised() else "status --services"
        return f"'kuntur {command}' shows the pool's services"

    def _named_schedd(self) -> str | None:
        directory = self.directory
        with _unavailable():
            is_overridden = any(name.upper() == "_CONDOR_SCHEDD_NAME" for name in os.environ)
            if not is_overridden and (running := directory.supervised_schedd()):
                return running
            config = directory.config()
            if directory.is_supervised() or config.origin("SCHEDD_NAME"):
                return config.text("SCHEDD_NAME")
            return directory.ticket().schedd

    async def _schedds(self) -> list[str]:
        query = QueryAds(my_type="Scheduler", projection=("Name",))
        return [ad.string("Name") for ad in await self.pages(COLLECTOR, query)]


def _credentials(directory: PoolDirectory, role: Role) -> Credentials:
    ticket = directory.ticket()
    if credentials := ticket.credentials_of(role):
        return credentials
    if role is Role.USER and (onlooker := ticket.credentials_of(Role.WEB)):
        return onlooker
    kind, command = ("user", "user add") if role is Role.USER else ("site", "site allow")
    raise PoolError(
        f"{directory.ticket_file} is the ticket of the {ticket.holder}, and this needs a {kind}'s; "
        f"the pool's admin makes one with 'kuntur {command}'"
    )


@contextlib.contextmanager
def _unavailable() -> Iterator[None]:
    try:
        yield
    except PoolError as error:
        raise UnavailableError(str(error)) from None
