"""The schedd's core: messages and time in, steps out.

The core applies each record at once and goes on. Whatever follows from a record sits in the same
step, and the shell lets none of that out before the step's records are committed.
"""

from collections.abc import Callable

from msgspec.structs import replace

from kuntur_bus.ads import Advertiser
from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
from kuntur_proto.ads import Resend
from kuntur_proto.claims import Booted, Orders, Probe, Reports
from kuntur_proto.commands import (
    Act,
    CancelReservation,
    ClusterReserved,
    Edit,
    Edited,
    ReservationLost,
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
from kuntur_proto.subjects import ADS, NEGOTIATOR, Address, Principal, Role, is_admin
from kuntur_proto.users import User, user_of
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd import actions, own_ads
from kuntur_schedd.admission import edits, submissions
from kuntur_schedd.copies.reception import Reception
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.handover.desk import Desk
from kuntur_schedd.queue import Queue
from kuntur_schedd.records import (
    ClusterSubmitted,
    Delivered,
    JobsActedOn,
    JobsEdited,
    Record,
    Restored,
    Spooled,
    SpoolRecord,
)
from kuntur_schedd.settings import Settings
from kuntur_schedd.step import Journal, Step

_MAX_RESERVATIONS = 10_000
_MAX_REFUSALS = 1000
_ROLL_CALL_S = 5.0
_Change = ReserveCluster | CancelReservation | Submit | Act | Edit


class Core:
    def __init__(self, queue: Queue, settings: Settings, epoch: int, now: Now) -> None:
        self.queue = queue
        self.settings = settings
        self.has_files_here: Callable[[User], bool] = lambda user: True
        self._started_at = int(now.wall)
        self._journal = Journal(queue)
        self.dispatch = Dispatch(self._journal, settings, epoch, now)
        self.desk = Desk(self._journal, self.dispatch, epoch, now)
        self.reception = Reception(self._journal, self.dispatch, self._new_cluster, self._ad)
        boot = self.dispatch.demand.feed.boot
        self._advertiser = Advertiser(boot, settings.pace, self._advertised)
        self._advertiser.touch(queue.name)
        self._reservations: dict[str, int] = {}
        """Not logged: an id that nobody used is free again after a restart."""
        self._last_reserved = queue.last_cluster
        self._refusals: dict[str, Refusal] = {}
        """The latest, by key, for a client that asks again because the checks took long."""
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
                self.dispatch.shapes.shape_by(message.names)
                self.dispatch.demand.feed.whole_wanted = True
            case Doubt():
                self._journal.step.proves_itself = self.dispatch.demand.feed.whole_wanted = True
                self.dispatch.demand.succeeds = message.rival
            case Resend():
                self._advertiser.feed.whole_wanted = True
                self.dispatch.demand.feed.whole_wanted |= sender.role is Role.NEGOTIATOR
            case ReserveCluster() | CancelReservation() | Submit() | Act() | Edit():
                self._journal.step.replies.append((reply_to, self._obey(sender, message, now)))

    def on_spooled_submit(
        self, sender: Principal, submit: Submit, spooled: Spooled | None, now: Now
    ) -> Message:
        """The answer, which must wait for the step. Without `spooled`, the upload was lost."""
        if spooled is None:
            self._cancel(_key(sender, submit.key))
        return self._obey(sender, submit, now, spooled)

    def on_spool_change(self, record: SpoolRecord) -> None:
        self._journal.record(record)

    def is_reserved(self, sender: Principal, key: str, cluster: int) -> bool:
        return self._reservations.get(_key(sender, key)) == cluster

    def on_published(self, run: int, failure: Failed | None, now: Now) -> None:
        self.dispatch.on_published(run, failure, now)

    def on_delivered(self, reader: str, mark: int) -> None:
        """Noted in the log with the next tick. Until then, a crash means delivering again."""
        self._delivered[reader] = mark

    def on_restored(self, now: Now) -> None:
        """Startds may be running jobs that the backup has as idle. So all are asked for their
        claims, and those that this queue does not know are ended, before it asks for any."""
        self._journal.record(Restored(now.wall, self._epoch))
        self._last_reserved = self.queue.last_cluster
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

    def _obey(
        self, sender: Principal, command: _Change, now: Now, spooled: Spooled | None = None
    ) -> Message:
        key = _key(sender, command.key)
        if isinstance(command, ReserveCluster):
            view = self.settings.view if self.has_files_here(user_of(sender)) else ""
            return ClusterReserved(self._reserve(key), view)
        if isinstance(command, CancelReservation):
            self._cancel(key)
            return ReservationLost()
        if key in self.queue.answers:
            return self.queue.answers[key].answer
        if key in self._refusals:
            return self._refusals[key]
        if isinstance(command, Submit) and self._reservations.get(key) != command.cluster:
            return ReservationLost()
        try:
            record = self._decide(command, key, sender, now.wall)
        except RefusedError as refused:
            self._cancel(key)
            if len(self._refusals) >= _MAX_REFUSALS:
                del self._refusals[next(iter(self._refusals))]
            self._refusals[key] = refused.refusal
            return refused.refusal
        if isinstance(command, Edit) and command.rehearsal and isinstance(record, JobsEdited):
            return Edited(len(record.jobs), record.warnings)
        if spooled and isinstance(record, ClusterSubmitted):
            record = replace(record, spooled=spooled)
        self._reservations.pop(key, None)
        self.dispatch.on_jobs_changed(self._journal.record(record), now)
        if isinstance(command, Act) and command.force and isinstance(record, JobsActedOn):
            self.desk.abandon(record.jobs, now)
        if isinstance(command, Submit):
            self.dispatch.agenda.add(self.queue.clusters[command.cluster])
        return self.queue.answers[key].answer

    def _reserve(self, key: str) -> int:
        if key not in self._reservations:
            if len(self._reservations) >= _MAX_RESERVATIONS:
                del self._reservations[next(iter(self._reservations))]
            self._reservations[key] = self._new_cluster()
        return self._reservations[key]

    def _new_cluster(self) -> int:
        self._last_reserved += 1
        return self._last_reserved

    def _cancel(self, key: str) -> None:
        """The id is used again, unless a later one has been given out meanwhile."""
        if self._reservations.pop(key, None) == self._last_reserved:
            self._last_reserved -= 1

    def _decide(
        self, command: Submit | Act | Edit, key: str, sender: Principal, at: float
    ) -> Record:
        queue, settings, user = self.queue, self.settings, sender.name
        admin = is_admin(sender, settings.super_users)
        match command:
            case Submit():
                submissions.check_not_routed(command.jobs)
                return submissions.admit(
                    queue, command, key, user_of(sender), settings, self._ad(), at
                )
            case Edit():
                return edits.decide(queue, command, key, user, settings, self._ad(), at, admin)
            case Act():
                return actions.decide(queue, command, key, user, admin, at)

    def _ad(self) -> ClassAd:
        return own_ads.scheduler_ad(self.queue, self.settings, self._started_at)

    def _advertised(self, key: str) -> ClassAd | None:
        return own_ads.render(key, self.queue, self.settings, self._started_at)


def _key(sender: Principal, key: str) -> str:
    return f"{sender.token}/{key}"
