"""The shell around the reception: the copies' files in the spool, and the admin's commands."""

from collections.abc import Awaitable, Callable

from kuntur_bus import clock
from kuntur_config import Config
from kuntur_pool.reloading import require_admin
from kuntur_proto.commands import Submit
from kuntur_proto.copies import (
    AllowRouter,
    GuestCommand,
    PlaceCopies,
    ReadOutputs,
    SessionLost,
    StoreInputs,
)
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.spool import Upload
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.copies.reception import Session
from kuntur_schedd.core import Core
from kuntur_schedd.spool.keeper import Spool
from kuntur_schedd.spool.ledger import outputs_name
from kuntur_schedd.spool.store import SpoolError


class Counter:
    def __init__(self, core: Core, spool: Spool, committed: Callable[[], Awaitable[None]]) -> None:
        self._core = core
        self._reception = core.reception
        self._committed = committed
        self._store = spool.store
        # To the spool, a session is a submission's key, and a request's number its cluster.
        self._uploads = spool.new_uploads(self._is_awaited)

    async def answer(
        self, router: str, request: StoreInputs | PlaceCopies | ReadOutputs
    ) -> Message:
        if (session := self._reception.session(router, request.session)) is None:
            return SessionLost()
        match request:
            case StoreInputs():
                return await self._store_inputs(session, request)
            case PlaceCopies():
                return await self._place(session, request)
            case ReadOutputs():
                return await self._read_outputs(session, request)

    async def obey(self, user: Principal, command: GuestCommand, config: Config) -> Message:
        if isinstance(command, AllowRouter):
            require_admin(user, config)
            self._reception.allow(command, clock.now())
        guests = self._reception.guests()
        await self._committed()
        return guests

    def _is_awaited(self, _owner: Principal, key: str, number: int) -> bool:
        session = self._reception.sessions.get(int(key))
        return session is not None and session.awaits(number)

    async def _store_inputs(self, session: Session, request: StoreInputs) -> Message:
        if obstacle := self._reception.obstacle(session.source.router, request.owner):
            return Refusal(obstacle)
        upload = Upload(str(session.number), request.number, request.part, request.pieces)
        owner = Principal(Role.USER, request.owner)
        answer = await self._uploads.take(owner, upload, clock.monotonic())
        return answer if isinstance(answer, Stored) else SessionLost()

    async def _place(self, session: Session, request: PlaceCopies) -> Message:
        batch = request.batches[0]
        submit = Submit(str(session.number), request.number, batch.jobs, batch.spooled)
        spooled = await self._uploads.close(Principal(Role.USER, batch.owner), submit)
        if session.number not in self._reception.sessions:
            return SessionLost()
        answer = self._reception.place(session, request, spooled, clock.now())
        await self._committed()
        return answer

    async def _read_outputs(self, session: Session, request: ReadOutputs) -> Message:
        entry = session.copies.get(request.run)
        if entry is None or all(outputs.run != request.outputs for outputs in entry.outputs):
            return Refusal(f"run {request.run} has no such outputs")
        name, queue = outputs_name(request.outputs), self._core.queue
        cause = "they were not fetched within its SPOOL_RETENTION"
        if name in queue.spool.named:
            try:
                return Parcel(await self._store.get(name, request.part))
            except SpoolError as error:
                cause = str(error)
        reason = f"the outputs of job {entry.job} are gone from the spool of {queue.name}: {cause}"
        return Failed(clip(reason), HoldCode.TRANSFER_OUTPUT_ERROR)
