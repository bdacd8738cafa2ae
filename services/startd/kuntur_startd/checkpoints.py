"""A run's checkpoints: which files they are, and their way between scratch and the schedd."""

import errno
import itertools
import os
from collections.abc import Awaitable, Callable
from typing import Any

from kuntur_classad import ClassAd
from kuntur_jobspec.transfers import output_files, split_files
from kuntur_pool.manifest import raw
from kuntur_pool.parcels import FileError, Source
from kuntur_proto.files import Parcel, Piece, Stored
from kuntur_proto.jobs import Exited, Failed, HoldCode, Outcome
from kuntur_proto.reasons import clip
from kuntur_proto.spool import CHECKPOINT_NUMBER, FetchCheckpoint, StoreCheckpoint
from kuntur_proto.wire import Message
from kuntur_startd.deputy.calls import ListOutputs, Pack, Unpack
from kuntur_startd.instructions import Launch

AskDeputy = Callable[[Message], Awaitable[Any]]
AskSchedd = Callable[[Message, type[Message]], Awaitable[Any]]
"""Both raise in place of answering `Failed`."""


def checkpoint_exit(ad: ClassAd) -> Exited | None:
    """The ending with which the job says that it has written a checkpoint."""
    if ad.boolean("SuccessCheckpointExitBySignal"):
        return Exited(signal=ad.integer("SuccessCheckpointExitSignal"))
    code = ad.integer("SuccessCheckpointExitCode", -1)
    return Exited(code) if code >= 0 else None


class Checkpoints:
    def __init__(self, launch: Launch, number: int, streams: list[bytes]) -> None:
        """Raises FileError for a name that could not be put back where it was."""
        ad = launch.ad
        self.exit = checkpoint_exit(ad)
        self.on_eviction = ad.string("WhenToTransferOutput").upper() == "ON_EXIT_OR_EVICT"
        self.exists = CHECKPOINT_NUMBER in ad
        self._launch = launch
        self._number = number
        self.streams = streams
        self._numbers = itertools.count()
        self._listed = _listed(ad) if launch.transfer and (self.exit or self.on_eviction) else None

    def is_due(self, outcome: Outcome, *, evicted: bool) -> bool:
        return outcome == self.exit or (
            evicted and self.on_eviction and isinstance(outcome, Exited)
        )

    async def restore(self, deputy: AskDeputy, schedd: AskSchedd) -> int:
        """Lays it over the inputs, and returns its size."""
        _, claim, run = self._launch.key
        size = 0
        for part in itertools.count():
            parcel: Parcel = await schedd(FetchCheckpoint(claim, run, part), Parcel)
            await deputy(Unpack(self._number, parcel.pieces, restored=True))
            size += _size(parcel.pieces)
            if parcel.rest is None:
                break
        return size

    async def save(self, deputy: AskDeputy, schedd: AskSchedd, ending: Outcome) -> int | Failed:
        """Returns its size once it is committed. A job that runs in place sends no files."""
        sources: list[Source] = []
        if self._launch.transfer:
            found = await deputy(ListOutputs(self._number, self.streams, self._listed))
            # A job that is evicted need not have made its final outputs yet.
            if found.missing and (ending == self.exit or "TransferCheckpoint" in self._launch.ad):
                missing: Failed = found.missing
                return missing
            sources = found.sources
        _, claim, run = self._launch.key
        number, size = next(self._numbers), 0
        for part in itertools.count():
            parcel: Parcel = await deputy(Pack(self._number, None if part else sources))
            last = parcel.rest is None
            await schedd(StoreCheckpoint(claim, run, number, part, parcel.pieces, last), Stored)
            size += _size(parcel.pieces)
            if last:
                break
        return size


def failure(cause: Failed) -> Failed:
    """Says that a transfer which has failed was that of a checkpoint."""
    reason = clip(f"the checkpoint was not saved: {cause.reason}")
    return Failed(reason, HoldCode.TRANSFER_OUTPUT_ERROR, cause.subcode)


def _listed(ad: ClassAd) -> list[Source] | None:
    """Each keeps its path. None: all new and changed files."""
    own = ad.evaluate("TransferCheckpoint")
    names = split_files(own) if isinstance(own, str) else output_files(ad)
    if names is None:
        return None
    sources = []
    for path in dict.fromkeys(os.path.normpath(raw(name)) for name in names):
        if path.partition(b"/")[0] in (b"", b".."):
            raise FileError(path, errno.EINVAL, "a checkpoint must lie in the job's directory")
        sources.append(Source(b"./", b"") if path == b"." else Source(path, path))
    return sources


def _size(pieces: tuple[Piece, ...]) -> int:
    return sum(len(piece.data) for piece in pieces)
