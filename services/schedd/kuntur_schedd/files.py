"""A job's files on the submit machine. The owner's deputy touches them, never the schedd."""

import asyncio
import hashlib
from collections.abc import Sequence
from typing import Any
from urllib.parse import unquote_to_bytes
from weakref import WeakValueDictionary

from kuntur_bus.errors import RefusedError
from kuntur_bus.service import Shell
from kuntur_classad import ClassAd
from kuntur_pool import manifest
from kuntur_pool.accounts import AccountError, find_account
from kuntur_pool.appending import LogProblem, Passage
from kuntur_pool.deputies import Deputies
from kuntur_pool.deputy import DeputyFaultError, DeputyLostError
from kuntur_pool.destinations import Destinations, destinations
from kuntur_pool.parcels import FileError
from kuntur_proto.files import FetchInputs, StageOutputs, StreamOutput
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.spool import LookAt, Seen
from kuntur_proto.users import User, owner_of
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.deputy.calls import (
    Answer,
    Appended,
    AppendLogs,
    Call,
    Publish,
    ReadInputs,
    Stage,
    Stream,
)


class JobFiles:
    def __init__(self, shell: Shell) -> None:
        self._deputies = Deputies(shell, "kuntur_schedd.deputy", Answer)
        self._turns: WeakValueDictionary[bytes, asyncio.Lock] = WeakValueDictionary()

    async def fetch_inputs(self, ad: ClassAd, request: FetchInputs) -> Message:
        code = HoldCode.TRANSFER_INPUT_ERROR
        try:
            sources = manifest.inputs(ad)
        except FileError as error:
            return error.failure("read the input", "submit", code)
        run = _run_name(ad, request.claim, request.run)
        call = ReadInputs(run, sources, request.start, request.bulk)
        parcel: Message = await self._ask(owner_of(ad), code, call)
        return parcel

    async def stage_outputs(self, ad: ClassAd, request: StageOutputs) -> Message:
        to = _destinations(ad, request.claim, request.run)
        return to if isinstance(to, Failed) else await self._write(ad, Stage(to, request.pieces))

    async def stream_output(self, ad: ClassAd, request: StreamOutput) -> Message:
        if isinstance(to := _destinations(ad, request.claim, request.run), Failed):
            return to
        if request.piece.directory or request.piece.name not in manifest.streamed(ad):
            raise RefusedError(Refusal("the job does not stream this file"))
        return await self._write(ad, Stream(to, request.piece))

    async def publish(
        self, ad: ClassAd, claim: str, run: int, outputs: Sequence[str]
    ) -> Failed | None:
        """Moves staged outputs to their places. Doing so again changes nothing."""
        if not outputs:
            return None
        to = _destinations(ad, claim, run)
        if isinstance(to, Failed):
            return to
        names = [unquote_to_bytes(name) for name in outputs]
        answer = await self._write(ad, Publish(to, names, sweep=ad.integer("JobRunCount") > 1))
        return answer if isinstance(answer, Failed) else None

    async def discard(self, ad: ClassAd, claim: str, run: int) -> None:
        """Removes what an abandoned run has staged."""
        if ad.string("ShouldTransferFiles") == "NO":
            return
        if not isinstance(to := _destinations(ad, claim, run), Failed):
            await self._write(ad, Publish(to, []))

    async def append_logs(
        self, owner: User, logs: dict[bytes, list[Passage]], *, reconcile: bool
    ) -> dict[bytes, LogProblem]:
        """Appends to the log at each path, and returns those that were not written.

        With `reconcile`, the first of a log's events may be there already.
        """
        if not logs:
            return {}
        answer = await self._ask(owner, 0, AppendLogs(logs, reconcile), AppendLogs(logs, True))
        if isinstance(answer, Appended):
            return answer.problems
        may_pass = answer.code != HoldCode.CANNOT_ACCESS_ACCOUNT
        return {path: LogProblem.of(path, answer.reason, may_pass=may_pass) for path in logs}

    async def look(self, user: User, request: LookAt) -> Seen:
        if not has_files_here(user):
            return Seen(False)
        answer = await self._ask(user, 0, request)
        return answer if isinstance(answer, Seen) else Seen(False)

    async def stop(self) -> None:
        self._deputies.dismiss()

    async def _write(self, ad: ClassAd, call: Stage | Stream | Publish) -> Message:
        # A request that was repeated for being slow must not overlap the run's next one.
        async with self._turns.setdefault(call.to.run, asyncio.Lock()):
            code = HoldCode.TRANSFER_OUTPUT_ERROR
            answer: Message = await self._ask(owner_of(ad), code, call)
            return answer

    async def _ask(self, owner: User, code: int, call: Call, repeat: Call | None = None) -> Any:
        """The deputy's answer, or `Failed`. If the deputy dies, a new one is asked once more."""
        try:
            try:
                return await self._deputies.of(owner).call(call)
            except DeputyLostError:
                return await self._deputies.of(owner).call(repeat or call)
        except AccountError as error:
            reason = f"the submit machine cannot reach the job's files: {error}"
            hint = "submit the job with --spool"
            return Failed(clip(f"{reason}; {hint}"), HoldCode.CANNOT_ACCESS_ACCOUNT)
        except (DeputyLostError, DeputyFaultError, OSError) as error:
            cause = str(error) or "it died twice"
            reason = f"the process that handles the files of '{owner}' has failed: {cause}"
            return Failed(clip(f"{reason}; see the schedd's log"), code)


def has_files_here(user: User) -> bool:
    """If not, their jobs are spooled. An assigned account is not the one that they work under."""
    try:
        return not find_account(user).is_assigned
    except AccountError:
        return False


def _run_name(ad: ClassAd, claim: str, run: int) -> bytes:
    def digest(text: str) -> str:
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]

    return f"{digest(ad.string('GlobalJobId'))}-{run}-{digest(f'{claim} {run}')}".encode()


def _destinations(ad: ClassAd, claim: str, run: int) -> Destinations | Failed:
    try:
        return destinations(ad, _run_name(ad, claim, run))
    except FileError as error:
        return error.failure("write the output", "submit", HoldCode.TRANSFER_OUTPUT_ERROR)
