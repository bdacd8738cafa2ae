"""The routers' sessions: placing, watching, editing, cancelling and forgetting copies."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_bus.pages import ad_bytes
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.commands import Action, Edit, Selection, Submit
from kuntur_proto.copies import (
    AllowRouter,
    Batch,
    CancelCopies,
    CopiesOpened,
    Copy,
    CopyNews,
    Done,
    EditCopies,
    ForgetCopies,
    Guest,
    Guests,
    OpenCopies,
    PlaceCopies,
    Placed,
    SessionLost,
    SessionRequest,
    WatchCopies,
)
from kuntur_proto.jobs import JobStatus
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import POOL
from kuntur_proto.users import User
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.admission import edits, submissions
from kuntur_schedd.copies.ledger import Entry, SourceId
from kuntur_schedd.copies.news import describe
from kuntur_schedd.copies.sifting import sift
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.queue import Job
from kuntur_schedd.records import (
    NO_KEY,
    ClusterSubmitted,
    CopiesForgotten,
    CopiesPlaced,
    GuestAllowed,
    JobsActedOn,
    SessionOpened,
    Span,
    Spooled,
)
from kuntur_schedd.step import Journal
from kuntur_schedd.watches import Watcher
from kuntur_schedd.work import finish

_WITHDRAWN = "withdrawn by the job router that placed it"
_NO_INPUTS = Spooled(None, ())


@dataclass(slots=True)
class Session:
    number: int
    source: SourceId
    copies: dict[int, Entry]
    """The ledger's own."""
    watcher: Watcher[int]
    oldest: int = 0
    answers: dict[int, Placed] = field(default_factory=dict)
    """To each `PlaceCopies` from the oldest on."""

    def awaits(self, number: int) -> bool:
        return number >= self.oldest and number not in self.answers


class Reception:
    def __init__(
        self,
        journal: Journal,
        dispatch: Dispatch,
        new_cluster: Callable[[], int],
        schedd_ad: Callable[[], ClassAd],
    ) -> None:
        self.sessions: dict[int, Session] = {}
        self._by_source: dict[SourceId, Session] = {}
        self._journal = journal
        self._queue = journal.queue
        self._ledger = journal.queue.copies
        self._dispatch = dispatch
        self._new_cluster = new_cluster
        self._schedd_ad = schedd_ad
        dispatch.on_stirred = self._on_stirred

    def on_request(
        self, router: str, request: OpenCopies | SessionRequest, reply_to: str, now: Now
    ) -> None:
        answer: Message
        if isinstance(request, OpenCopies):
            answer = self._open(SourceId(router, request.source), request, now)
        elif (session := self.session(router, request.session)) is None:
            answer = SessionLost()
        elif isinstance(request, WatchCopies):
            session.watcher.ask(request.seen, reply_to, now.mono + request.wait_s)
            return
        else:
            answer = self._obey(session, request, now)
        self._journal.step.replies.append((reply_to, answer))

    def session(self, router: str, number: int) -> Session | None:
        session = self.sessions.get(number)
        return session if session and session.source.router == router else None

    def obstacle(self, router: str, owner: str) -> str | None:
        """Why this router may not act for this owner."""
        if router == POOL or owner in self._ledger.guests.get(router, ()):
            return None
        return clip(
            f"the router '{router}' may not act for {owner} here; the admin of this schedd can "
            "add that owner with 'kuntur site allow'"
        )

    def place(
        self, session: Session, request: PlaceCopies, spooled: Spooled | None, now: Now
    ) -> Message:
        """The answer, which must wait for the step. `spooled` is what the first batch stored."""
        if request.number in session.answers:
            return session.answers[request.number]
        stores = [index for index, batch in enumerate(request.batches) if batch.spooled]
        if request.number < session.oldest or stores != ([0] if spooled else []):
            return SessionLost()
        if any(len(batch.runs) != len(batch.jobs) for batch in request.batches):
            return Refusal("a batch of copies must name one run for each of its jobs")
        placed = Placed()
        for batch in request.batches:
            inputs = spooled if batch.spooled else None if batch.spooled is None else _NO_INPUTS
            placed.refused.update(self._admit(session, batch, inputs, now))
            placed.jobs.update(
                (r, session.copies[r].job) for r in batch.runs if r in session.copies
            )
        session.oldest = max(session.oldest, request.oldest)
        session.answers = {
            n: answer for n, answer in session.answers.items() if n >= session.oldest
        }
        session.answers[request.number] = placed
        return placed

    def allow(self, request: AllowRouter, now: Now) -> None:
        self._journal.record(GuestAllowed(now.wall, request.name, request.owners, request.uids))
        for id, source in self._ledger.sources.items():
            if id.router == request.name and not request.owners:
                self._end_session(id)
                if request.forget:
                    self._forget(id, list(source.copies), now)

    def guests(self) -> Guests:
        """Also those that have lost their rights, while they have copies."""
        counts = Counter[str]()
        for id, source in self._ledger.sources.items():
            counts[id.router] += len(source.copies)
        allowed = self._ledger.guests
        names = sorted({*allowed, *+counts} - {POOL})
        return Guests(tuple(Guest(name, allowed.get(name, ()), counts[name]) for name in names))

    def flush(self, now: Now) -> None:
        for session in self.sessions.values():
            self._tell(session, now)

    def _tell(self, session: Session, now: Now) -> None:
        clusters: dict[int, ClassAd] = {}
        copies: list[Copy] = []

        def add(run: int) -> int:
            if (entry := session.copies.get(run)) is None:
                return 0
            shared, copy = describe(self._queue, run, entry)
            copies.append(copy)
            size = ad_bytes(copy.own) + (0 if copy.job.cluster in clusters else ad_bytes(shared))
            clusters[copy.job.cluster] = shared
            return size

        if page := session.watcher.take(now.mono, add):
            news = CopyNews(page.number, clusters, tuple(copies))
            self._journal.step.replies.append((page.reply_to, news))

    def _on_stirred(self, jobs: list[Job]) -> None:
        if self._ledger.origins:
            for job in jobs:
                origin = self._ledger.origin(job.id)
                if origin and (session := self._by_source.get(origin[0])):
                    session.watcher.touch(origin[1])

    def _open(self, id: SourceId, request: OpenCopies, now: Now) -> Message:
        """Always writes, so that a schedd that has been replaced cannot list its stale copies."""
        if id.router != POOL and id.router not in self._ledger.guests:
            reason = f"the router '{id.router}' may not place jobs in {self._queue.name}"
            return Refusal(clip(reason), "its admin can let it in with 'kuntur site allow'")
        if (known := self._ledger.sources.get(id)) and known.fence > request.fence:
            return Refusal("a later router has taken over the copies of this queue")
        self._end_session(id)
        self._journal.record(SessionOpened(now.wall, id, request.fence))
        copies = self._ledger.sources[id].copies
        session = Session(self._ledger.last_session, id, copies, Watcher(copies))
        self.sessions[session.number] = self._by_source[id] = session
        return CopiesOpened(session.number, self._dispatch.settings.view, tuple(copies))

    def _end_session(self, id: SourceId) -> None:
        if session := self._by_source.pop(id, None):
            del self.sessions[session.number]

    def _obey(
        self,
        session: Session,
        request: PlaceCopies | CancelCopies | EditCopies | ForgetCopies,
        now: Now,
    ) -> Message:
        match request:
            case PlaceCopies():
                return self.place(session, request, None, now)
            case CancelCopies():
                jobs = self._queued(session.source, request.runs)
                self._remove((job for job in jobs if job.status is not JobStatus.COMPLETED), now)
            case EditCopies():
                said = {r: self._edit(session, r, new, now) for r, new in request.changes.items()}
                return Done({run: reason for run, reason in said.items() if reason})
            case ForgetCopies():
                self._forget(session.source, request.runs, now)
        return Done()

    def _admit(
        self, session: Session, batch: Batch, spooled: Spooled | None, now: Now
    ) -> dict[int, str]:
        """Returns the reason for each run that is refused."""
        rows = zip(batch.runs, batch.jobs.rows, strict=True)
        fresh = {run: row for run, row in rows if run not in session.copies}
        if not fresh:
            return {}
        if obstacle := self.obstacle(session.source.router, batch.owner):
            return dict.fromkeys(fresh, obstacle)
        runs, cluster, schedd = list(fresh), self._new_cluster(), self._schedd_ad()
        is_own = session.source.router == POOL
        user = User(batch.owner, batch.owner_uid if is_own else self._ledger.uids.get(batch.owner))

        def admit(jobs: AdTable) -> ClusterSubmitted:
            submit, settings = Submit(NO_KEY, cluster, jobs), self._dispatch.settings
            return submissions.admit(self._queue, submit, NO_KEY, user, settings, schedd, now.wall)

        sifted = sift(AdTable(batch.jobs.shared, batch.jobs.columns, [*fresh.values()]), admit)
        if sifted.record:
            jobs = self._journal.record(replace(sifted.record, spooled=spooled))
            admitted = tuple(runs[row] for row in sifted.admitted)
            self._journal.record(CopiesPlaced(now.wall, session.source, cluster, admitted))
            self._dispatch.on_jobs_changed(jobs, now)
            self._dispatch.agenda.add(self._queue.clusters[cluster])
        return {runs[row]: reason for row, reason in sifted.refused.items()}

    def _edit(self, session: Session, run: int, changes: ClassAd, now: Now) -> str | None:
        """Returns why it cannot be done. A copy that is over needs no edit."""
        for job in self._queued(session.source, [run]):
            ad, owner = job.ad(), job.cluster.owner
            news = ClassAd({name: new for name, new in changes.items() if ad.get(name) != new})
            if not news or job.status in (JobStatus.COMPLETED, JobStatus.REMOVED):
                return None
            if obstacle := self.obstacle(session.source.router, owner):
                return obstacle
            edit = Edit(NO_KEY, Selection(jobs=(job.id,)), news, allow_near_miss=True)
            settings, schedd = self._dispatch.settings, self._schedd_ad()
            try:
                record = finish(
                    edits.decide(self._queue, edit, NO_KEY, owner, settings, schedd, now.wall)
                )
            except RefusedError as error:
                return clip(str(error))
            self._dispatch.carry_out(record, now)
        return None

    def _forget(self, source: SourceId, runs: Iterable[int], now: Now) -> None:
        copies = self._ledger.sources[source].copies
        if known := tuple(run for run in dict.fromkeys(runs) if run in copies):
            self._remove(self._queued(source, known), now)
            self._journal.record(CopiesForgotten(now.wall, source, known))

    def _remove(self, jobs: Iterable[Job], now: Now) -> None:
        ids = {Span(*job.id) for job in jobs if job.status is not JobStatus.REMOVED}
        if ids:
            removal = JobsActedOn(now.wall, NO_KEY, Action.REMOVE, sorted(ids), _WITHDRAWN)
            self._dispatch.carry_out(removal, now)

    def _queued(self, source: SourceId, runs: Iterable[int]) -> list[Job]:
        copies = self._ledger.sources[source].copies
        return [job for run in runs if run in copies and (job := self._queue.job(copies[run].job))]
