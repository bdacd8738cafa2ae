"""The schedd's core: messages and time in, steps out.

The core applies each record at once and goes on. Whatever follows from a record sits in the same
step, and the shell lets none of that out before the step's records are committed.
"""

from kuntur_bus.ads import Advertiser
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_proto.ads import Resend
from kuntur_proto.claims import Booted, Orders, Probe, Reports
from kuntur_proto.commands import (
    Act,
    CancelReservation,
    Edit,
    ReserveCluster,
    Submit,
)
from kuntur_proto.copies import (
    CancelCopies,
    EditCopies,
    ForgetCopies,
    OpenCopies,
    PlaceCopies,
    WatchCopies,
)
from kuntur_proto.handover import Attach, Steer, Watch
from kuntur_proto.jobs import Failed
from kuntur_proto.matching import Doubt, Offers, ShapeBy
from kuntur_proto.subjects import ADS, NEGOTIATOR, Address, Principal, Role
from kuntur_proto.wire import Message
from kuntur_schedd import own_ads
from kuntur_schedd.commands import Commands
from kuntur_schedd.copies.reception import Reception
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.handover.desk import Desk
from kuntur_schedd.queue import Queue
from kuntur_schedd.records import (
    Delivered,
    Restored,
    SpoolRecord,
)
from kuntur_schedd.settings import Settings
from kuntur_schedd.step import Journal, Step
from kuntur_schedd.work import finish

_ROLL_CALL_S = 5.0


class Core:
    def __init__(self, queue: Queue, settings: Settings, epoch: int, now: Now) -> None:
        self.queue = queue
        self.settings = settings
        self._started_at = int(now.wall)
        self._journal = Journal(queue)
        self.dispatch = Dispatch(self._journal, settings, epoch, now)
        self.desk = Desk(self._journal, self.dispatch, epoch, now)
        self.commands = Commands(self._journal, self.dispatch, self.desk, self._ad)
        self.reception = Reception(
            self._journal, self.dispatch, self.commands.new_cluster, self._ad
        )
        boot = self.dispatch.demand.feed.boot
        self._advertiser = Advertiser(boot, settings.pace, self._advertised)
        self._advertiser.touch(queue.name)
        self._delivered: dict[str, int] = {}
        self._epoch = epoch
        self._roll_call_until = float("-inf")

    def configure(self, settings: Settings) -> None:
        """Runs that are under way keep their leases."""
        self.settings = settings
        self.dispatch.configure(settings)
        self._advertiser.set_pace(settings.pace)
        self.dispatch.demand.feed.whole_wanted = True

    def on_message(self, sender: Principal, message: Message, reply_to: str, now: Now) -> None:
        match message:
            case Reports():
                self.dispatch.on_reports(sender.name, message, now)
            case Booted():
                self.dispatch.probe(sender.name, now)
            case Offers():
                self.dispatch.on_offers(message, now)
            case Attach() | Watch() | Steer():
                self.desk.on_request(sender.name, message, reply_to, now)
            case (
                OpenCopies()
                | PlaceCopies()
                | WatchCopies()
                | CancelCopies()
                | EditCopies()
                | ForgetCopies()
            ):
                self.reception.on_request(sender.name, message, reply_to, now)
            case ShapeBy():
                self.dispatch.shape_by(message.names)
                self.dispatch.demand.feed.whole_wanted = True
            case Doubt():
                self._journal.step.proves_itself = self.dispatch.demand.feed.whole_wanted = True
                self.dispatch.demand.succeeds = message.rival
            case Resend():
                self._advertiser.feed.whole_wanted = True
                self.dispatch.demand.feed.whole_wanted |= sender.role is Role.NEGOTIATOR
            case ReserveCluster() | CancelReservation() | Submit() | Act() | Edit():
                answer = finish(self.commands.obey(sender, message, lambda: now))
                self._journal.step.replies.append((reply_to, answer))

    def on_spool_change(self, record: SpoolRecord) -> None:
        self._journal.record(record)

    def on_published(self, run: int, failure: Failed | None, now: Now) -> None:
        self.dispatch.on_published(run, failure, now)

    def on_delivered(self, reader: str, mark: int) -> None:
        """Noted in the log with the next tick. Until then, a crash means delivering again."""
        self._delivered[reader] = mark

    def on_restored(self, now: Now) -> None:
        """Startds may be running jobs that the backup has as idle. So all are asked for their
        claims, and those that this queue does not know are ended, before it asks for any."""
        self._journal.record(Restored(now.wall, self._epoch))
        self.commands.last_reserved = self.queue.last_cluster
        self._roll_call_until = now.mono + _ROLL_CALL_S

    def on_reconnect(self, now: Now) -> None:
        self._advertiser.feed.whole_wanted = self.dispatch.demand.feed.whole_wanted = True
        self.dispatch.probe(None, now)

    def on_tick(self, now: Now) -> None:
        self.dispatch.on_tick(now)
        self.desk.on_tick(now)
        if now.mono < self._roll_call_until:
            everyone = Address(Role.STARTD)
            self._journal.step.messages.append((everyone, Orders(self._epoch, (Probe(),))))
        for key in own_ads.keys(self.queue, self.settings):
            self._advertiser.touch(key)
        if self._delivered:
            self._journal.record(Delivered(now.wall, self._delivered))
            self._delivered = {}

    def take_step(self, now: Now) -> Step:
        self.dispatch.backlog.file_some(now)
        self.dispatch.flush()
        self.desk.flush(now)
        self.reception.flush(now)
        step = self._journal.take()
        if now.mono >= self._roll_call_until and (
            demand := self.dispatch.demand.take(self.settings.max_claims, now.mono)
        ):
            step.messages.append((NEGOTIATOR, demand))
        if update := self._advertiser.take_update(now.mono):
            step.messages.append((ADS, update))
        return step

    def _ad(self) -> ClassAd:
        return own_ads.scheduler_ad(self.queue, self.settings, self._started_at)

    def _advertised(self, key: str) -> ClassAd | None:
        return own_ads.render(key, self.queue, self.settings, self._started_at)
