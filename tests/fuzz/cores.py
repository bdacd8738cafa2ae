"""The real cores of schedd, startd, negotiator and collector, which a script sends messages to.

A line of a script is JSON: `[sender's role, sender's name, addressee's role, message]`, or the
seconds that pass. What the cores say in turn is delivered too, so an odd job meets all four.
"""

import json
from collections import deque
from functools import cache

import msgspec
import orjson

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_bus.log import Recovery
from kuntur_bus.pages import fill_page, parse_constraint
from kuntur_collector.catalog import Catalog
from kuntur_negotiator import core as negotiator
from kuntur_negotiator.accounts import Books
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.report import share_ads
from kuntur_negotiator.settings import Settings as NegotiatorSettings
from kuntur_proto import ads, commands, machines, matching, sites
from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.events import Event, make_event
from kuntur_proto.itinerary import QueryItinerary
from kuntur_proto.jobs import Evicted, Exited
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import POOL, Principal, Role, signing
from kuntur_proto.wire import decode, decode_any, encode
from kuntur_schedd import core as schedd
from kuntur_schedd import listing, search
from kuntur_schedd.outbox import EVENTS, Departure, job_event
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queue import Queue
from kuntur_schedd.settings import Settings as ScheddSettings
from kuntur_schedd.snapshot import encode_queue, encode_records, recover
from kuntur_schedd.step import Publish
from kuntur_startd import core as startd
from kuntur_startd.instructions import Halt, Launch
from kuntur_startd.machine import Machine
from tests.fuzz.messages import from_builtins
from tests.simulation.pool import config
from tests.user_logs import entries

NAMES = {Role.SCHEDD: "queue", Role.STARTD: "node", Role.NEGOTIATOR: POOL, Role.COLLECTOR: POOL}
_RUN_S = 10
_MOST_ROUNDS = 12


def play(data, folder, settings=None):
    pool = Pool(*settings or _usual_settings())
    for line in data.splitlines():
        pool.obey(json.loads(line))
    pool.wait(_RUN_S)
    pool.check_replay()
    return pool


@cache
def _usual_settings():
    return settings_in(config(60, 2))


def settings_in(knobs):
    machine = Machine.detect(NAMES[Role.STARTD], knobs)
    return knobs, ScheddSettings.read(knobs), NegotiatorSettings.read(knobs), machine


class Pool:
    def __init__(self, knobs, for_schedd, for_negotiator, machine):
        self.now = now = Now(1_900_000_000.0, 1.0)
        self.schedd = schedd.Core(Queue(NAMES[Role.SCHEDD]), for_schedd, 1, now)
        self.startd = startd.Core(machine, Boot("home", "boot"), now)
        self.negotiator = negotiator.Core(for_negotiator, Lookout(for_negotiator), None, 1, now)
        self.catalog = Catalog(knobs)
        self.traffic = []
        """What the cores have said to each other, as (sender, addressee's role, message)."""
        self.answers = []
        self.entries = []
        self._mail = deque()
        self._ends_at = {}
        self._settle()

    def obey(self, line):
        if not isinstance(line, list):
            self.wait(line)
            return
        role, name, to, builtins = line
        try:
            message = from_builtins(builtins, ROUTES[role, to])
        except ValueError:
            return
        self._mail.append((signing(Principal(Role(role), name), name == "root"), to, message))
        self._settle()

    def wait(self, seconds):
        self.now = now = Now(self.now.wall + seconds, self.now.mono + seconds)
        for key in [key for key, at in self._ends_at.items() if at <= now.mono]:
            self._end(key, Exited(key.run % 2))
        for core in (self.schedd, self.startd, self.negotiator):
            core.on_tick(now)
        self._announce(self.catalog.on_tick(now))
        self._settle()

    def check_replay(self):
        image = encode_queue(self.schedd.queue)
        for recovery in (Recovery(2, None, self.entries), Recovery(2, image, [])):
            queue = recover(NAMES[Role.SCHEDD], recovery)
            assert encode_queue(queue) == image, "the replay gives another queue"
        schedd.Core(queue, self.schedd.settings, 2, self.now).take_step(self.now)

    def _settle(self):
        """A job that is evicted whenever it starts would keep this going."""
        for _ in range(_MOST_ROUNDS):
            while self._mail:
                self._deliver(*self._mail.popleft())
            busy = [self._step_schedd(), self._step_startd(), self._step_negotiator()]
            if not (self._mail or any(busy)):
                return

    def _deliver(self, sender, to, message):
        hear = {
            Role.SCHEDD: self._to_schedd,
            Role.STARTD: self._to_startd,
            Role.NEGOTIATOR: self._to_negotiator,
            Role.COLLECTOR: self._to_collector,
            Role.ADS: self._to_all,
        }[to]
        try:
            answer = hear(sender, message)
        except RefusedError as refused:
            answer = refused.refusal
        if answer is not None:
            self._answer(answer)

    def _answer(self, answer):
        self.answers.append(decode(encode(answer), type(answer)))

    def _to_schedd(self, sender, message):
        core, view = self.schedd, view_of(sender.name, False)
        match message:
            case commands.QueryQueue():
                return listing.list_jobs(core.queue, core.dispatch, message, view, self.now.wall)
            case commands.SearchJobs(history=False):
                return search.search_queue(core.queue, core.dispatch, message, view)
            case QueryItinerary():
                job = core.queue.job(message.job)
                return core.desk.whereabouts(job) if job else None
        return core.on_message(sender, message, "inbox", self.now)

    def _to_startd(self, sender, message):
        core, now = self.startd, self.now
        match message:
            case machines.Drain():
                return core.drain(message.reason, None, now, message.speed, resume=message.resume)
            case machines.CancelDrain():
                return core.cancel_drain(now)
            case machines.ExplainRun():
                return core.explain(message.schedd, message.job, now)
        return core.on_message(sender, message, now)

    def _to_negotiator(self, sender, message):
        core, now = self.negotiator, self.now
        match message:
            case matching.SetPriority():
                return core.set_priority(message, now)
            case matching.ExplainShape():
                return core.explain(message, now)
            case matching.QueryShares():
                return _page(enumerate(share_ads(core.market, now)), message)
        return core.on_message(sender, message, now)

    def _to_collector(self, sender, message):
        catalog, now, answer = self.catalog, self.now, None
        match message:
            case ads.QueryAds():
                answer = catalog.query(message, now)
            case sites.SurveyPool():
                answer = catalog.survey(message.schedd)
            case sites.Advertise():
                answer, news = catalog.advertise(sender, message.ad, now)
                self._announce(news)
            case sites.Withdraw():
                self._announce(catalog.withdraw(sender, message.name, now))
        return answer

    def _to_all(self, sender, message):
        if isinstance(message, ads.AdUpdate):
            self._announce(self.catalog.on_update(sender, message, self.now))
        elif isinstance(message, sites.SiteNews):
            self._announce(self.catalog.on_site_news(message, self.now))
        self.negotiator.on_message(sender, message, self.now)

    def _step_schedd(self):
        core, now = self.schedd, self.now
        core.dispatch.agenda.work(lambda: now)
        step = core.take_step(now)
        self.entries += [encode_records(step.records)] if step.records else []
        self._send(Role.SCHEDD, step.messages)
        for _, answer in step.replies:
            self._answer(answer)
        for reader, item in step.owed:
            if isinstance(item, Departure):
                decode(encode(item), Departure)
            elif reader == EVENTS:
                _publish(job_event(Principal(Role.SCHEDD, core.queue.name), item))
            else:
                for _, entry in entries([item]):
                    assert entry.encode().count(b"\n...\n") == 1, "a log has a forged event"
            core.on_delivered(reader, item.number)
        for chore in step.chores:
            if isinstance(chore, Publish):
                core.on_published(chore.result.run, None, now)
        return step.chores

    def _step_startd(self):
        step = self.startd.take_step(self.now)
        for order in step.instructions:
            if isinstance(order, Launch):
                key = order.key
                self._ends_at[key] = self.now.mono + _RUN_S
                self.startd.on_report(key.schedd, Started(key.claim, key.run), self.now)
            elif isinstance(order, Halt) and order.key in self._ends_at:
                self._end(order.key, Evicted(order.reason))
        self._send(Role.STARTD, step.messages)
        return step.instructions

    def _step_negotiator(self):
        step = self.negotiator.take_step(self.now)
        if step.books is not None:
            decode(step.books, Books)
        self._send(Role.NEGOTIATOR, step.messages)
        self._announce([(match.slot, match) for match in step.matches])
        return step.more

    def _end(self, key, outcome):
        del self._ends_at[key]
        self.startd.on_report(key.schedd, Ended(key.claim, key.run, outcome, True), self.now)

    def _announce(self, announcements):
        for subject, detail in announcements:
            _publish(
                make_event(Principal(Role.COLLECTOR, POOL), "1", self.now.wall, subject, detail)
            )
        if news := self.catalog.board.take_news(self.now):
            self._post(Role.COLLECTOR, Role.ADS, news)

    def _send(self, role, messages):
        for address, message in messages:
            if address.name in (None, NAMES.get(address.role)):
                self._post(role, address.role, message)
            else:
                decode_any(encode(message), ROUTES[role, address.role])

    def _post(self, role, to, message):
        letter = Principal(role, NAMES[role]), to, decode_any(encode(message), ROUTES[role, to])
        self.traffic.append(letter)
        self._mail.append(letter)


def _page(candidates, query):
    return fill_page(candidates, parse_constraint(query.constraint), query)


def _publish(event):
    orjson.dumps(msgspec.structs.asdict(decode(encode(event), Event)))
