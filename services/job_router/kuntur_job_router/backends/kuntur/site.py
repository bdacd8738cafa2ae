"""One session with a schedd. It waits for nothing but `Line.ask` and the job's files."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol
from urllib.parse import unquote_to_bytes

from kuntur.plugins import (
    Errand,
    FilesError,
    Sighting,
    State,
    UnreachableError,
)
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
from kuntur_job_router.backends.kuntur import carrying
from kuntur_job_router.backends.kuntur.batches import as_placed, batch, by_cluster
from kuntur_pool.parcels import Source
from kuntur_proto import copies
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.handover import Attached
from kuntur_proto.jobs import Evicted, Failed, HoldCode, JobStatus
from kuntur_proto.reasons import clip
from kuntur_proto.spool import SpooledInput
from kuntur_proto.users import User
from kuntur_proto.wire import Message

WATCH_S = 2.0
"""A schedd that is killed gives no sign, so the watch asks again this often."""

_CLUSTER_BYTES = 64 << 20
"""A cluster's inputs stay in the spool until its last job has left. It takes no more jobs once
those after its first have added this much."""

_STATES = {
    JobStatus.IDLE: State.IDLE,
    JobStatus.RUNNING: State.RUNNING,
    JobStatus.SUSPENDED: State.SUSPENDED,
    JobStatus.HELD: State.HELD,
    JobStatus.COMPLETED: State.DONE,
    JobStatus.REMOVED: State.GONE,
}


class Line(Protocol):
    async def ask(self, request: Message, answers: object) -> Any:
        """May send the request several times. Raises RefusedError or UnreachableError."""

    async def close(self) -> None: ...


@dataclass(slots=True)
class _Load:
    """Jobs that will share a cluster, and the inputs that have been stored for them."""

    number: int
    owner: User
    ads: dict[int, ClassAd] = field(default_factory=dict)
    index: dict[Source, SpooledInput] = field(default_factory=dict)
    parts: int = 0
    added_bytes: int = 0


class KunturSite:
    def __init__(self, line: Line, source: Attached, words: Sequence[str]) -> None:
        self._line = line
        self._source = source
        self._name = " ".join(words)
        self._is_in_own_pool = len(words) < 3
        self._session = self._seen = self._last_number = 0
        self._same_view = False
        self._awaited: set[int] = set()
        self._outputs: dict[int, tuple[copies.CopyOutputs, ...]] = {}
        self._placing: dict[int, Sighting | None] = {}
        """What the watch sees of these runs is for `submit` to tell, so that nothing is stale."""
        self._cancelled: set[int] = set()
        """While they were being placed."""

    async def recover(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        # Other words may lead to the same schedd. Each has a session and copies of its own.
        request = copies.OpenCopies(f"{self._source.queue} {self._name}", self._source.fence)
        opened: copies.CopiesOpened = await self._ask(request, copies.CopiesOpened)
        self._session, self._seen = opened.session, 0
        self._same_view = bool(opened.view) and opened.view == self._source.view
        found: dict[int, Sighting] = {}
        while not found.keys() >= set(opened.runs):
            found |= {sighting.run: sighting for sighting in await self._news()}
        return [*found.values(), *(self._missing(e) for e in errands if e.run not in found)]

    async def submit(self, errands: Sequence[Errand]) -> Sequence[Sighting]:
        errands, runs = list(map(as_placed, errands)), [errand.run for errand in errands]
        self._placing |= dict.fromkeys(runs)
        try:
            told = await self._place_in_place([e for e in errands if self._sees_files(e)])
            for group in by_cluster([e for e in errands if not self._sees_files(e)]):
                told |= await self._carry(group)
            while cancelled := self._cancelled.intersection(runs):
                self._cancelled -= cancelled
                await self._ask(copies.CancelCopies(self._session, tuple(cancelled)), copies.Done)
            return [self._placing.get(run) or told[run] for run in runs]
        finally:
            for run in runs:
                self._placing.pop(run, None)

    async def watch(self) -> Sequence[Sighting]:
        while True:
            news = await self._news()
            self._placing |= {seen.run: seen for seen in news if seen.run in self._placing}
            if sightings := [seen for seen in news if seen.run not in self._placing]:
                return sightings

    async def cancel(self, runs: Sequence[int]) -> None:
        self._cancelled |= self._placing.keys() & runs
        await self._ask(copies.CancelCopies(self._session, tuple(runs)), copies.Done)

    async def edit(self, changes: Mapping[int, ClassAd]) -> Mapping[int, str]:
        """Sets attributes in copies, for the update hook. Returns why any edit was refused."""
        request = copies.EditCopies(self._session, dict(changes))
        done: copies.Done = await self._ask(request, copies.Done)
        return done.refused

    async def fetch(self, errand: Errand) -> None:
        """Of a name that several of the copy's runs have sent back, only the latest counts."""
        fetched: set[bytes] = set()
        for outputs in reversed(self._outputs.get(errand.run, ())):
            is_asked_for = carrying.asked_for(errand.files.ad)
            # The bundle may also hold the start of what the run failed to send.
            names = set(map(unquote_to_bytes, outputs.names)) - fetched
            fetched |= names
            for part in range(outputs.parts if names else 0):
                request = copies.ReadOutputs(self._session, errand.run, outputs.run, part)
                parcel: Parcel | Failed = await self._ask(request, Parcel | Failed)
                if isinstance(parcel, Failed):
                    raise FilesError(parcel)
                pieces = (p for p in parcel.pieces if carrying.top_name(p.name) in names)
                if wanted := list(filter(is_asked_for, pieces)):
                    await errand.files.stage(wanted)

    async def forget(self, runs: Sequence[int]) -> None:
        await self._ask(copies.ForgetCopies(self._session, tuple(runs)), copies.Done)
        for run in runs:
            self._outputs.pop(run, None)

    async def close(self) -> None:
        await self._line.close()

    def _sees_files(self, errand: Errand) -> bool:
        return self._same_view and not errand.spooled

    def _missing(self, errand: Errand) -> Sighting:
        if not errand.remote_id:
            return Sighting(errand.run, State.GONE, outcome=Evicted("its copy never arrived"))
        reason = (
            f"its copy {errand.remote_id} is unknown at {self._name}, which now leads to another "
            "queue or has let go of it; release the job once that copy cannot be running"
        )
        failure = Failed(clip(reason), HoldCode.UNSPECIFIED)
        return Sighting(errand.run, State.UNKNOWN, errand.remote_id, failure)

    async def _news(self) -> list[Sighting]:
        request = copies.WatchCopies(self._session, self._seen, WATCH_S)
        news: copies.CopyNews = await self._ask(request, copies.CopyNews)
        self._seen = news.number
        self._outputs |= {copy.run: copy.outputs for copy in news.copies if copy.outputs}
        return [_sighting(copy, news.clusters[copy.job.cluster]) for copy in news.copies]

    def _owner(self, errand: Errand) -> User:
        """Another pool numbers its users in its own way."""
        return errand.user if self._is_in_own_pool else User(errand.owner)

    async def _place_in_place(self, errands: Sequence[Errand]) -> dict[int, Sighting]:
        groups = by_cluster(errands)
        batches = [batch(self._owner(group[0]), {e.run: e.ad for e in group}) for group in groups]
        return await self._place(self._next_number(), batches)

    async def _carry(self, errands: Sequence[Errand]) -> dict[int, Sighting]:
        """They are of one source cluster, so an input of one path and name is sent once."""
        told: dict[int, Sighting] = {}
        load = None
        for errand in errands:
            load = load or _Load(self._next_number(), self._owner(errand))
            try:
                await self._load(load, errand)
            except FilesError as error:
                told[errand.run] = Sighting(errand.run, State.GONE, outcome=error.failure)
            except RefusedError as error:
                # The schedd has dropped the whole upload.
                refused = dict.fromkeys((*load.ads, errand.run), str(error))
                told |= self._refusals(refused, HoldCode.TRANSFER_INPUT_ERROR)
                self._awaited.discard(load.number)
                load = None
            if load and (load.added_bytes >= _CLUSTER_BYTES or errand is errands[-1]):
                index = tuple(load.index.values())
                batches = [batch(load.owner, load.ads, index)] if load.ads else []
                told |= await self._place(load.number, batches)
                load = None
        return told

    async def _load(self, load: _Load, errand: Errand) -> None:
        luggage = carrying.pack(errand)
        for source, index in luggage.inputs.items():
            if source in load.index:
                continue
            first = load.parts
            async for _, pieces in errand.files.inputs([index]):
                request = copies.StoreInputs(
                    self._session, load.number, load.owner.name, load.parts, tuple(pieces)
                )
                await self._ask_unless_lost(request, Stored)
                load.parts += 1
                load.added_bytes += sum(len(piece.data) for piece in pieces) if load.ads else 0
            load.index[source] = SpooledInput(source.path, source.name, first, load.parts)
        load.ads[errand.run] = luggage.ad

    def _next_number(self) -> int:
        self._last_number += 1
        self._awaited.add(self._last_number)
        return self._last_number

    async def _place(self, number: int, batches: Sequence[copies.Batch]) -> dict[int, Sighting]:
        placed = copies.Placed()
        if batches:
            request = copies.PlaceCopies(self._session, number, min(self._awaited), tuple(batches))
            placed = await self._ask(request, copies.Placed)
        self._awaited.discard(number)
        told = {run: Sighting(run, State.IDLE, str(job)) for run, job in placed.jobs.items()}
        return told | self._refusals(placed.refused, HoldCode.UNSPECIFIED)

    def _refusals(self, reasons: Mapping[int, str], code: HoldCode) -> dict[int, Sighting]:
        words = f"{self._name} does not take it: "
        return {
            run: Sighting(run, State.GONE, outcome=Failed(clip(words + reason), code))
            for run, reason in reasons.items()
        }

    async def _ask(self, request: Message, answers: Any) -> Any:
        try:
            return await self._ask_unless_lost(request, answers)
        except RefusedError as error:
            hint = error.refusal.hint
            raise UnreachableError(f"{error}; {hint}" if hint else str(error)) from None

    async def _ask_unless_lost(self, request: Message, answers: Any) -> Any:
        answer = await self._line.ask(request, answers | copies.SessionLost)
        if isinstance(answer, copies.SessionLost):
            raise UnreachableError("its schedd has restarted, or has ended the router's session")
        return answer


def _sighting(copy: copies.Copy, shared: ClassAd) -> Sighting:
    ad = copy.own
    ad.parent = shared
    for name in copy.dropped:
        ad.pop(name, None)
    host = ad.string("RemoteHost") or ad.string("LastRemoteHost")
    state = _STATES[copy.status]
    return Sighting(copy.run, state, str(copy.job), copy.outcome, copy.starts, host, copy.usage, ad)
