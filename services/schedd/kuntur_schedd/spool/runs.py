"""The spool as a run meets it: spooled inputs and outputs, and checkpoints."""

import errno
import hashlib
import os

from kuntur_bus import clock
from kuntur_pool import manifest
from kuntur_pool.parcels import FileError
from kuntur_proto.files import (
    Bookmark,
    Bulk,
    FetchInputs,
    Parcel,
    StageOutputs,
    Stored,
    StreamOutput,
)
from kuntur_proto.jobs import Failed, HoldCode, JobStatus
from kuntur_proto.reasons import clip
from kuntur_proto.spool import CheckpointRequest, FetchCheckpoint, StoreCheckpoint
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.queue import Run
from kuntur_schedd.records import Checkpointed, OutputsSpooled
from kuntur_schedd.spool.books import Books
from kuntur_schedd.spool.ledger import checkpoint_name, outputs_name
from kuntur_schedd.spool.store import MIB, SpoolError, Store

_STREAMS_SLACK_BYTES = 16 * MIB
"""A job that is held for a full spool still gets its stdout and stderr back."""


class RunSpool:
    def __init__(self, books: Books, store: Store) -> None:
        self._books = books
        self._ledger = books.queue.spool
        self._store = store

    def holds(self, run: Run) -> bool:
        return run.job.cluster.id in self._ledger.sandboxes

    async def answer(
        self, run: Run, request: FetchInputs | StageOutputs | StreamOutput | CheckpointRequest
    ) -> Message:
        reading, writing = HoldCode.TRANSFER_INPUT_ERROR, HoldCode.TRANSFER_OUTPUT_ERROR
        match request:
            case StreamOutput():
                return Refusal("a spooled job cannot stream its output")
            case FetchInputs():
                work, action, code = self._inputs(run, request), "read the inputs in", reading
            case FetchCheckpoint():
                work, action, code = self._restore(run, request), "read the checkpoint in", reading
            case StageOutputs():
                work, action, code = self._outputs(run, request), "put the outputs in", writing
            case StoreCheckpoint():
                work, action, code = self._save(run, request), "put the checkpoint in", writing
        try:
            return await work
        except SpoolError as error:
            return Failed(clip(f"cannot {action} the schedd's spool: {error}"), code, error.number)

    async def keep_outputs(self, run: Run) -> None:
        """In place of publishing them. Doing so again changes nothing."""
        if outputs_name(run.number) not in self._ledger.named:
            bundle = await self._store.seal(run.job.cluster.owner, outputs_name(run.number))
            self._books.record(OutputsSpooled(clock.now().wall, run.number, bundle))

    async def _inputs(self, run: Run, request: FetchInputs) -> Message:
        sandbox = self._ledger.sandboxes[run.job.cluster.id]
        try:
            sources = manifest.inputs(run.ad())
        except FileError as error:
            return error.failure("read the input", "submit", HoldCode.TRANSFER_INPUT_ERROR)
        at = request.start or Bookmark(0, b"")
        if at.source >= len(sources):
            return Parcel(())
        path, name = sources[at.source][:2]
        if sandbox.inputs is None or (path, name) not in sandbox.index:
            cause = f"'{os.fsdecode(path)}' was not among them when the job was submitted"
            raise SpoolError(cause, errno.ENOENT)
        first, end = sandbox.index[path, name]
        following = Bookmark(at.source + 1, b"") if sources[at.source + 1 :] else None
        name_in_cache = f"{run.job.cluster.global_id} {sandbox.inputs.name} {first}"
        bulk = Bulk(at.source, hashlib.sha256(name_in_cache.encode()).hexdigest())
        if not request.bulk:
            if end - first > 1:
                return Parcel((), following, bulk)
            return Parcel(await self._store.get(sandbox.inputs.name, first), following)
        pieces = await self._store.get(sandbox.inputs.name, min(part := first + at.offset, end - 1))
        if part + 1 < end:
            return Parcel(pieces, Bookmark(at.source, b"", at.offset + 1))
        return Parcel(pieces, None, bulk)

    async def _outputs(self, run: Run, request: StageOutputs) -> Message:
        streams = {piece.name for piece in request.pieces} <= {manifest.STDOUT, manifest.STDERR}
        owner, name = run.job.cluster.owner, outputs_name(run.number)
        slack_bytes = _STREAMS_SLACK_BYTES if streams else 0
        await self._store.put(owner, name, request.part, request.pieces, slack_bytes)
        return Stored()

    async def _restore(self, run: Run, request: FetchCheckpoint) -> Message:
        """Only this run could replace the checkpoint, so all parts are of the same one."""
        checkpoint = self._ledger.checkpoints.get(run.job.id)
        if checkpoint is None:
            return Parcel(())
        pieces = await self._store.get(checkpoint.bundle.name, request.part)
        more = request.part + 1 < checkpoint.bundle.parts
        return Parcel(pieces, Bookmark(0, b"") if more else None)

    async def _save(self, run: Run, request: StoreCheckpoint) -> Message:
        owner, name = run.job.cluster.owner, checkpoint_name(run.number, request.number)
        if run.job.status is JobStatus.REMOVED:
            return Refusal("the job has been removed")
        if self._ledger.is_newer(run.job.id, run.number, request.number):
            await self._store.put(owner, name, request.part, request.pieces)
            if not request.last:
                return Stored()
            bundle = await self._store.seal(owner, name)
            if run.job.run is not run:
                return Refusal(f"run {run.number} has ended")
            if self._ledger.is_newer(run.job.id, run.number, request.number):
                if bundle.parts != request.part + 1:
                    raise SpoolError(f"its part {bundle.parts} is missing", errno.ENODATA)
                saved = Checkpointed(clock.now().wall, run.number, request.number, bundle)
                self._books.record(saved)
        await self._books.committed()
        return Stored()
