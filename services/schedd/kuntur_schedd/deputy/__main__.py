"""The program of the schedd's deputy."""

import asyncio

from kuntur_pool.appending import append_logs, text_of
from kuntur_pool.deputy import serve
from kuntur_pool.mortality import die_with_parent
from kuntur_pool.parcels import FileError
from kuntur_pool.staging import publish, stage, stream, sweep
from kuntur_pool.views import is_here
from kuntur_proto.files import Parcel, Stored
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.spool import LookAt, Seen
from kuntur_schedd.deputy.calls import Answer, Appended, AppendLogs, Call, ReadInputs, Stage, Stream
from kuntur_schedd.deputy.reading import InputReader

_MAX_READERS = 256


class FileDuty:
    def __init__(self) -> None:
        die_with_parent()  # or it might write, late, what the next schedd has written
        self._readers: dict[bytes, InputReader] = {}
        """Only a cache: it saves walking a run's inputs from their start for each parcel."""

    async def answer(self, call: Call) -> Answer:
        if isinstance(call, ReadInputs):
            return await self._read_inputs(call)
        if isinstance(call, LookAt):
            return Seen(await asyncio.to_thread(is_here, call.path, call.inode))
        if isinstance(call, AppendLogs):
            return await asyncio.to_thread(_append, call)
        try:
            if isinstance(call, Stage):
                await asyncio.to_thread(stage, call.to, call.pieces)
            elif isinstance(call, Stream):
                await asyncio.to_thread(stream, call.to, call.piece)
            else:
                await asyncio.to_thread(publish, call.to, call.names)
                if call.sweep:
                    await asyncio.to_thread(sweep, call.to)
        except FileError as error:
            return error.failure("write the output", "submit", HoldCode.TRANSFER_OUTPUT_ERROR)
        return Stored()

    def abandon(self) -> None:
        """The next schedd repeats whatever is cut short."""

    async def _read_inputs(self, call: ReadInputs) -> Parcel | Failed:
        reader = self._readers.pop(call.run, None)
        if reader is None or not reader.continues(call):
            reader = InputReader(call)
        try:
            parcel = await asyncio.to_thread(reader.read)
        except FileError as error:
            return error.failure("read the input", "submit", HoldCode.TRANSFER_INPUT_ERROR)
        if parcel.rest and not parcel.bulk:
            self._readers[call.run] = reader
            if len(self._readers) > _MAX_READERS:
                del self._readers[next(iter(self._readers))]
        return parcel


def _append(call: AppendLogs) -> Appended:
    texts = {path: text_of(passages) for path, passages in call.logs.items()}
    return Appended(append_logs(texts, call.reconcile))


if __name__ == "__main__":
    serve(Call, lambda notify: FileDuty())
