"""The collector's shell. Replicas all hear every ad, and share the requests."""

import asyncio
import contextlib
from collections.abc import Iterator

from msgspec.structs import replace

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.credentials import EVENTS_STORED
from kuntur_bus.errors import BusError
from kuntur_bus.events import EventPublisher
from kuntur_bus.feeds import RETRY_S
from kuntur_bus.service import TICK_S, Shell
from kuntur_bus.steps import Steps
from kuntur_bus.vitals import Figure
from kuntur_collector.catalog import Announcement, Catalog
from kuntur_collector.reader import EventReader
from kuntur_config import Config
from kuntur_pool.serving import ServiceContext
from kuntur_proto.admin import Noted, State
from kuntur_proto.ads import AdUpdate, CallRoll, QueryAds, Resend, Roll
from kuntur_proto.commands import AdPage
from kuntur_proto.events import Announce, ReadEvents, make_event
from kuntur_proto.reasons import clip
from kuntur_proto.sites import (
    Advertise,
    PoolSurveyed,
    SiteNews,
    SiteRequest,
    SurveyPool,
    Withdraw,
    Withdrawn,
)
from kuntur_proto.subjects import ADS, COLLECTOR, Address, Principal, Role, is_guest
from kuntur_proto.wire import Message, Refusal

_SEAT = "ad events"
_LISTEN_S = 0.02
_GATHER_S = 0.02
"""After some events, so that those of a whole pool's arrival go out in a few large writes."""
_QUIET_S = 0.2
_LONGEST_LISTEN_S = 30.0


class Collector:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._retention_s = context.config.integer("EVENT_RETENTION")
        self._catalog = Catalog(context.config)
        self._steps = Steps()
        self._announcements: list[Announcement] = []
        shell.vitals.figures.append(self._figures)

    async def start(self) -> None:
        shell = self._shell
        self._events = await EventPublisher.open(shell, self._retention_s)
        self._reader = EventReader(self._events.stream)
        await shell.bus.watch(EVENTS_STORED, lambda _: self._reader.on_stored())
        shell.spawn(self._steps.run(self._take_step))
        await shell.listen(ADS, self._on_update)
        shell.every(TICK_S, lambda: self._follow_up(self._catalog.on_tick(clock.now())))
        shell.bus.on_reconnect += [self._ask_everyone, self._reader.on_stored]
        seats = shell.seats
        seats.duties = lambda: [_SEAT] if seats.holds(_SEAT) else []
        seats.state = lambda: State.LEADING if seats.holds(_SEAT) else State.ACTIVE
        await seats.try_to_take(_SEAT)
        await self._hear_the_pool()
        await shell.listen(COLLECTOR, self._on_request, shared=True)

    def configure(self, config: Config) -> None:
        self._catalog.config = config
        self._shell.spawn(self._events.set_retention(config.integer("EVENT_RETENTION")))

    async def stop(self) -> None:
        await self._shell.briefly(self._steps.taken())
        await self._shell.briefly(self._events.flush())

    def _figures(self) -> Iterator[Figure]:
        mirror, board = self._catalog.mirror, self._catalog.board
        sites = sum(bool(board.standing(name)) for name in board.records)
        ads: dict[str, int] = {Role.SCHEDD: 0, Role.STARTD: 0, "site": sites}
        senders = dict(ads)
        for sender, theirs in mirror.ads.items():
            ads[sender.role] += len(theirs)
            senders[sender.role] += bool(theirs)
        yield Figure("ads", "Ads in the pool.", ads, ("sender",))
        yield Figure("senders", "Those who have ads in the pool.", senders, ("sender",))

    async def _hear_the_pool(self) -> None:
        """Returns when it has heard all whom a peer knows. Some may be dead, and there may be no
        peer, so it also returns once no new voice has been heard for a while."""
        self._ask_everyone()
        expected = None
        with contextlib.suppress(BusError):
            expected = (await self._shell.bus.request(COLLECTOR, CallRoll(), Roll, RETRY_S)).names
        lull_s = _QUIET_S if expected is None else 2 * RETRY_S
        heard, began = self._catalog.roll(), clock.monotonic()
        until = began + lull_s
        while clock.monotonic() < until and (expected is None or not expected <= heard):
            await asyncio.sleep(_LISTEN_S)
            if heard != (heard := self._catalog.roll()):
                until = min(clock.monotonic() + lull_s, began + _LONGEST_LISTEN_S)

    def _ask_everyone(self) -> None:
        for role in (Role.STARTD, Role.SCHEDD, Role.ADS):
            self._shell.spawn(self._shell.bus.send(Address(role), Resend()))

    def _on_update(self, delivery: Delivery) -> None:
        match delivery.message:
            case AdUpdate() as update:
                self._follow_up(self._catalog.on_update(delivery.sender, update, clock.now()))
            case SiteNews() as news:
                self._follow_up(self._catalog.on_site_news(news, clock.now()))
            case Resend():
                self._catalog.board.retell()
                self._follow_up([])

    def _follow_up(self, announcements: list[Announcement]) -> None:
        if self._shell.seats.holds(_SEAT):
            self._announcements += announcements
        self._steps.wake()

    async def _take_step(self) -> None:
        shell, announcements, self._announcements = self._shell, self._announcements, []
        if news := self._catalog.board.take_news(clock.now()):
            await shell.bus.send(ADS, news)
        for sender in self._catalog.mirror.follower.to_ask(clock.monotonic()):
            await shell.bus.send(Address(*sender), Resend())
        for subject, detail in announcements:
            shell.counters["ad_events"] += 1
            await self._events.announce(subject, detail)
        if announcements:
            await asyncio.sleep(_GATHER_S)

    def _on_request(self, delivery: Delivery) -> None:
        match delivery.message:
            case QueryAds() if is_guest(delivery.sender):
                refusal = Refusal("a site's ticket gives no right to read the pool's ads")
                self._shell.spawn(self._shell.bus.reply(delivery.reply_to, refusal))
            case Announce() as news:
                self._shell.answer(delivery, self._announce(delivery.sender, news))
            case CallRoll():
                roll = Roll(self._catalog.roll())
                self._shell.spawn(self._shell.bus.reply(delivery.reply_to, roll))
            case QueryAds() as query:
                self._shell.counters["queries"] += 1
                self._shell.answer(delivery, self._query(query))
            case ReadEvents() as request:
                self._shell.counters["event_reads"] += 1
                self._shell.answer(delivery, self._reader.read(request))
            case SurveyPool() as request:
                self._shell.answer(delivery, self._survey(request))
            case Advertise() | Withdraw() as change:
                self._shell.answer(delivery, self._change_site(delivery.sender, change))

    async def _announce(self, sender: Principal, news: Announce) -> Noted:
        """The event is the sender's whatever it says, and its id can be no other sender's."""
        instance, host = clip(news.detail.instance, 100), clip(news.detail.host, 255)
        detail = replace(
            news.detail, service=sender.role, name=clip(sender.name), instance=instance, host=host
        )
        id = f"{sender.token}.{instance}.{news.number}"
        await self._events.publish(make_event(sender, id, news.at, sender.role, detail), 0)
        await self._events.flush()
        return Noted()

    async def _change_site(self, sender: Principal, change: SiteRequest) -> Message:
        if isinstance(change, Withdraw):
            self._follow_up(self._catalog.withdraw(sender, change.name, clock.now()))
            return Withdrawn()
        answer, announcements = self._catalog.advertise(sender, change.ad, clock.now())
        self._follow_up(announcements)
        return answer

    async def _survey(self, request: SurveyPool) -> PoolSurveyed:
        return self._catalog.survey(request.schedd)

    async def _query(self, query: QueryAds) -> AdPage:
        return self._catalog.query(query, clock.now())
