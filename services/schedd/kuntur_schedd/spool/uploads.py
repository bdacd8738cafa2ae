"""Inputs on their way into the spool. An upload lasts no longer than its cluster's reservation."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kuntur_bus.errors import RefusedError
from kuntur_proto.commands import ReservationLost, Submit
from kuntur_proto.files import Stored
from kuntur_proto.spool import Upload
from kuntur_proto.subjects import Principal
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.records import Spooled
from kuntur_schedd.spool.store import SpoolError, Store

ABANDONED_AFTER_S = 120.0

_Ticket = tuple[Principal, str, int]
"""The sender, the submission's key and its cluster."""


@dataclass(slots=True)
class _Upload:
    name: str
    heard_at: float


class Uploads:
    def __init__(
        self, store: Store, names: Iterator[str], is_reserved: Callable[[Principal, str, int], bool]
    ) -> None:
        self._store = store
        self._is_reserved = is_reserved
        self._names = names
        self._open: dict[_Ticket, _Upload] = {}

    async def take(self, sender: Principal, request: Upload, now_s: float) -> Message:
        ticket = sender, request.key, request.cluster
        if not self._is_reserved(*ticket) or (request.part and ticket not in self._open):
            return ReservationLost()
        if ticket not in self._open:
            self._open[ticket] = _Upload(next(self._names), now_s)
        upload = self._open[ticket]
        upload.heard_at = now_s
        try:
            await self._store.put(sender.name, upload.name, request.part, request.pieces)
        except SpoolError as error:
            self._open.pop(ticket, None)
            reason = f"cannot put the inputs in the schedd's spool: {error}"
            raise RefusedError(Refusal(reason, "nothing was queued")) from None
        return Stored()

    async def close(self, sender: Principal, submit: Submit) -> Spooled | None:
        """What the submission's record is to name. None unless all of it is stored."""
        index = submit.spooled or ()
        if not index:
            return Spooled(None, ())
        ticket = sender, submit.key, submit.cluster
        if (upload := self._open.get(ticket)) is None:
            return None
        bundle = await self._store.seal(sender.name, upload.name)
        whole = all(entry.first < entry.end <= bundle.parts for entry in index)
        return Spooled(bundle, index) if whole and self._open.get(ticket) is upload else None

    def keep(self, sender: Principal, submit: Submit) -> None:
        """Until the reservation ends, however long the submission's checks take."""
        if upload := self._open.get((sender, submit.key, submit.cluster)):
            upload.heard_at = math.inf

    def under_way(self, now_s: float) -> set[str]:
        """The names of their bundles. The others are given up."""
        self._open = {
            ticket: upload
            for ticket, upload in self._open.items()
            if self._is_reserved(*ticket) and now_s < upload.heard_at + ABANDONED_AFTER_S
        }
        return {upload.name for upload in self._open.values()}
