"""Bytes from the bus and from the store. Only the error that names them as unreadable comes out."""

import contextlib

from kuntur_bus.errors import DamagedStoreError
from kuntur_bus.events import EventBatch
from kuntur_bus.log import Recovery
from kuntur_negotiator.accounts import Books
from kuntur_proto.answers import ANSWERS
from kuntur_proto.routes import ROUTES
from kuntur_proto.wire import WireError, decode_any, encode
from kuntur_schedd.history import HistoryBatch
from kuntur_schedd.records import Record
from kuntur_schedd.snapshot import QueueImage, recover

SENT = list(dict.fromkeys([*ROUTES.values(), *ANSWERS.values()]))
STORED = [list[Record], QueueImage, HistoryBatch, EventBatch, Books]


def message(data, folder):
    _decode(data, SENT)


def stored(data, folder):
    _decode(data, STORED)
    with contextlib.suppress(DamagedStoreError):
        recover("queue", Recovery(2, None, [data]))


def _decode(data, choices):
    for kinds in choices:
        try:
            value = decode_any(data, kinds)
        except WireError:
            continue
        decode_any(encode(value), kinds)
