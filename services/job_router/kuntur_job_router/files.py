"""A handed-over job's files, through the schedd that has the job. The router keeps none of them."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any
from urllib.parse import quote_from_bytes

from kuntur.plugins import FilesError
from kuntur_bus.connection import Bus
from kuntur_bus.errors import BusError, NoAnswerError, RefusedError
from kuntur_classad import ClassAd
from kuntur_pool import manifest
from kuntur_pool.parcels import FileError
from kuntur_proto.files import Bookmark, FetchInputs, Parcel, Piece, StageOutputs, Stored
from kuntur_proto.handover import HANDOVER_CLAIM
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message

_FIRST_TIMEOUT_S = 5.0
_MAX_TIMEOUT_S = 120.0
_RETRY_S = 0.25


class SourceFiles:
    """Waits out a restart of the schedd or the bus. `ad` is the source job's own."""

    def __init__(self, bus: Bus, schedd: str, run: int, ad: ClassAd) -> None:
        self.ad = ad
        self.input_bytes = 0
        self.output_bytes = 0
        self._bus = bus
        self._schedd = Address(Role.SCHEDD, schedd)
        self._run = run
        self._parts = 0
        self._first_name: bytes | None = None
        self._whole: dict[bytes, bool] = {}

    @property
    def outputs(self) -> tuple[str, ...]:
        """The top-level names that have been staged, as in `Ended`."""
        return tuple(quote_from_bytes(name) for name, whole in self._whole.items() if whole)

    async def inputs(
        self, only: Iterable[int] | None = None
    ) -> AsyncIterator[tuple[int, Sequence[Piece]]]:
        code = HoldCode.TRANSFER_INPUT_ERROR
        try:
            count = len(manifest.inputs(self.ad))
        except FileError as error:
            raise FilesError(error.failure("read the input", "submit", code)) from None
        for index in range(count) if only is None else only:
            start: Bookmark | None = Bookmark(index, b"")
            while start:
                request = FetchInputs(HANDOVER_CLAIM, self._run, start, bulk=True)
                parcel: Parcel = await self._ask(request, Parcel, code)
                self.input_bytes += sum(len(piece.data) for piece in parcel.pieces)
                yield index, parcel.pieces
                start = parcel.rest

    async def stage(self, pieces: Sequence[Piece]) -> None:
        if not pieces:
            return
        if pieces[0].name == self._first_name and not pieces[0].offset:
            # A fetch has begun again. A spool knows a part by its number, so those do too.
            self._parts = self.output_bytes = 0
        if not self._parts:
            self._first_name = pieces[0].name
        request = StageOutputs(HANDOVER_CLAIM, self._run, tuple(pieces), self._parts)
        tops = [piece.name.partition(b"/")[0] for piece in pieces]
        self._whole |= dict.fromkeys(tops, False)
        await self._ask(request, Stored, HoldCode.TRANSFER_OUTPUT_ERROR)
        self._parts += 1
        self._whole |= {top: piece.last for top, piece in zip(tops, pieces, strict=True)}
        self.output_bytes += sum(len(piece.data) for piece in pieces)

    async def _ask(self, request: Message, answer: type[Message], code: HoldCode) -> Any:
        timeout_s = _FIRST_TIMEOUT_S
        while True:
            try:
                got = await self._bus.request_any(self._schedd, request, answer | Failed, timeout_s)
            except RefusedError as error:
                reason = f"the {self._schedd} refused to transfer the job's files: {error}"
                raise FilesError(Failed(clip(reason), code)) from None
            except NoAnswerError:
                timeout_s = min(2 * timeout_s, _MAX_TIMEOUT_S)
            except BusError:
                pass
            else:
                if isinstance(got, Failed):
                    raise FilesError(got)
                return got
            await asyncio.sleep(_RETRY_S)
