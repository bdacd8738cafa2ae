"""Users' commands that change the queue. Each is carried out once, however often it is sent."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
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
from kuntur_proto.jobs import JobId
from kuntur_proto.subjects import Principal, Role, is_admin, signing
from kuntur_proto.users import User, user_of
from kuntur_proto.wire import Message, SlowDown
from kuntur_schedd import actions, work
from kuntur_schedd.admission import edits, submissions
from kuntur_schedd.admission.allowance import allowance
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.handover.desk import Desk
from kuntur_schedd.records import Spooled
from kuntur_schedd.step import Journal
from kuntur_schedd.work import Work

Change = ReserveCluster | CancelReservation | Submit | Act | Edit
Clock = Callable[[], Now]

_MAX_RESERVATIONS = 10_000
"""Of one user."""
_MAX_UNLOGGED = 1000
_UNDER_WAY = SlowDown(0.5, under_way=True)


class Commands:
    def __init__(
        self, journal: Journal, dispatch: Dispatch, desk: Desk, schedd_ad: Callable[[], ClassAd]
    ) -> None:
        self.has_files_here: Callable[[User], bool] = lambda user: True
        self.last_reserved = journal.queue.last_cluster
        self._journal = journal
        self._queue = journal.queue
        self._dispatch = dispatch
        self._desk = desk
        self._schedd_ad = schedd_ad
        self._reservations: defaultdict[Principal, dict[str, int]] = defaultdict(dict)
        """Not logged: an id that nobody used is free again after a restart."""
        self._unlogged: dict[str, Message] = {}
        """The latest refusals and rehearsals, for a client that asks again as they took long."""
        self._under_way: set[str] = set()

    def obey(
        self, sender: Principal, command: Change, clock: Clock, spooled: Spooled | None = None
    ) -> Work[Message]:
        """The answer must wait for the next step."""
        if isinstance(command, ReserveCluster):
            return ClusterReserved(self._reserve(sender, command.key), self._view(sender))
        if isinstance(command, CancelReservation):
            self.cancel(sender, command.key)
            return ReservationLost()
        is_rehearsal = isinstance(command, Edit) and command.rehearsal
        key = f"{'?' * is_rehearsal}{sender.token}/{command.key}"
        if key in self._under_way:
            return _UNDER_WAY
        if (known := self._queue.answers.get(key)) and known.done_up_to is None:
            return known.answer
        if key in self._unlogged:
            return self._unlogged[key]
        self._under_way.add(key)
        try:
            match command:
                case Submit():
                    return (yield from self._submit(sender, command, key, clock, spooled))
                case Edit():
                    return (yield from self._edit(sender, command, key, clock))
                case Act():
                    return (yield from self._act(sender, command, key, clock))
        except RefusedError as refused:
            self.cancel(sender, command.key)
            return self._note(key, refused.refusal)
        finally:
            self._under_way.remove(key)

    def left_unfinished(self) -> list[tuple[Principal, Act]]:
        """By an earlier schedd. They are to be obeyed as if their senders had repeated them."""
        found = filter(None, (known.unfinished for known in self._queue.answers.values()))
        return [(signing(Principal(Role.USER, u.user), u.is_admin, None), u.act) for u in found]

    def is_reserved(self, sender: Principal, key: str, cluster: int) -> bool:
        return self._reservations[sender].get(key) == cluster

    def new_cluster(self) -> int:
        self.last_reserved += 1
        return self.last_reserved

    def cancel(self, sender: Principal, key: str) -> None:
        """The id is used again, unless a later one has been given out meanwhile."""
        if self._reservations[sender].pop(key, None) == self.last_reserved:
            self.last_reserved -= 1

    def _reserve(self, sender: Principal, key: str) -> int:
        reservations = self._reservations[sender]
        if key not in reservations:
            if len(reservations) >= _MAX_RESERVATIONS:
                del reservations[next(iter(reservations))]
            reservations[key] = self.new_cluster()
        return reservations[key]

    def _view(self, sender: Principal) -> str:
        return self._dispatch.settings.view if self.has_files_here(user_of(sender)) else ""

    def _is_good_guess(self, sender: Principal, submit: Submit) -> bool:
        if submit.guess is None or submit.spooled is not None:
            return False
        due = ClusterReserved(self.last_reserved + 1, self._view(sender))
        return submit.guess == due and submit.cluster == due.cluster

    def _note(self, key: str, answer: Message) -> Message:
        if len(self._unlogged) >= _MAX_UNLOGGED:
            del self._unlogged[next(iter(self._unlogged))]
        self._unlogged[key] = answer
        return answer

    def _submit(
        self, sender: Principal, submit: Submit, key: str, clock: Clock, spooled: Spooled | None
    ) -> Work[Message]:
        if self._is_good_guess(sender, submit):
            self._reserve(sender, submit.key)
        if not self.is_reserved(sender, submit.key, submit.cluster):
            return ReservationLost()
        queue, settings, count = self._queue, self._dispatch.settings, len(submit.jobs)
        submissions.check_not_routed(submit.jobs)
        submissions.check_counts(queue, sender.name, count, settings.admission)
        schedd = self._schedd_ad() if settings.admission.requirements else ClassAd()
        prepare = partial(
            allowance(count)(submissions.prepare),
            *(submit, key, user_of(sender), settings, schedd, clock().wall),
        )
        if submissions.is_quick(submit.jobs):
            record = prepare()
        else:
            record = yield prepare
            if not self.is_reserved(sender, submit.key, submit.cluster):
                return ReservationLost()
            submissions.check_counts(queue, sender.name, count, settings.admission)
        del self._reservations[sender][submit.key]
        self._dispatch.carry_out(replace(record, spooled=spooled), clock())
        self._dispatch.agenda.add(queue.clusters[submit.cluster])
        return queue.answers[key].answer

    def _edit(self, sender: Principal, edit: Edit, key: str, clock: Clock) -> Work[Message]:
        settings = self._dispatch.settings
        record = yield from edits.decide(
            *(self._queue, edit, key, sender.name, settings, self._schedd_ad(), clock().wall),
            is_admin=is_admin(sender, settings.super_users),
        )
        if edit.rehearsal:
            return self._note(key, Edited(sum(span.jobs for span in record.jobs), record.warnings))
        now = clock()
        self._dispatch.carry_out(replace(record, at=now.wall), now)
        return self._queue.answers[key].answer

    def _act(self, sender: Principal, act: Act, key: str, clock: Clock) -> Work[Message]:
        """Many jobs are changed in parts. After a crash, a repeat goes on where the log ends."""
        admin = is_admin(sender, self._dispatch.settings.super_users)
        plan = actions.Plan(self._queue, act, key, sender.name, admin, clock().wall)
        yield from plan.choose()
        if plan.is_large:
            # Or the slots that the first jobs give up would start those that are yet to be reached.
            for part in work.parts(plan.jobs):
                self._dispatch.shapes.withdraw(part)
                yield None
        for part, is_last in plan.parts():
            now = clock()
            record = plan.record(part, is_last, now.wall)
            changed = self._journal.record(record)
            jobs = dict.fromkeys((*changed, *part)) if plan.is_large else changed
            self._dispatch.on_jobs_changed(jobs, now)
            if act.force:
                self._desk.abandon([JobId(span.cluster, span.proc) for span in record.jobs], now)
            if not is_last:
                yield None
        return self._queue.answers[key].answer
