"""What every negotiator does, whether it leads or not: keep up with the slots' ads."""

import hashlib
import zlib
from collections import defaultdict

import numpy as np

from kuntur_bus.ads import Mirror
from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Expr
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.supply import Supply
from kuntur_proto.ads import AdUpdate, Position, Resend
from kuntur_proto.scouting import VIEW_PARTS
from kuntur_proto.slots import RESOURCES
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_proto.wire import Message

_DIGEST = np.dtype("<u8")
_ORDINARY_JOB = ClassAd(
    {
        **{f"Request{name}": 1 for name in RESOURCES},
        "Requirements": Expr(
            'TARGET.Arch != "" && TARGET.OpSys != "" && TARGET.HasFileTransfer || true'
        ),
    }
)
"""Reads what `kuntur submit` has every job read, so that the first to come need not wait."""


class Lookout:
    """Two negotiators that last heard of a slot in the same update have the same ad of it."""

    def __init__(self, settings: Settings) -> None:
        self.supply = Supply(settings)
        self._mirror = Mirror()
        self._asks_all = True
        self._stamps: defaultdict[int, dict[SlotKey, int]] = defaultdict(dict)
        """By part of the view."""
        self._digests = [0] * VIEW_PARTS

    def on_update(self, sender: Principal, update: AdUpdate, now: Now) -> bool:
        """Like `on_tick`, returns whether anything has changed that jobs are matched with."""
        changed = False
        for change in self._mirror.apply(sender, update, now.mono):
            self.supply.on_change(change)
            if not change.ad.boolean("DynamicSlot"):
                changed = True
                position = None if change.gone else update.position
                self._stamp(SlotKey(sender.name, change.name), position)
        return changed

    def on_tick(self, now: Now) -> bool:
        expired = self._mirror.expire(now.mono)
        for change in expired:
            self.supply.on_change(change)
            self._stamp(SlotKey(change.sender.name, change.name), None)
        self.supply.free.prepare(_ORDINARY_JOB, now.wall)
        return bool(expired)

    def on_reconnect(self) -> None:
        self._asks_all = True

    def take_messages(self, now: Now) -> list[tuple[Address, Message]]:
        asked = [Address(*who) for who in self._mirror.follower.to_ask(now.mono)]
        if self._asks_all:
            asked, self._asks_all = [Address(Role.STARTD)], False
        return [(address, Resend()) for address in asked]

    def view(self) -> bytes:
        """While a reload gives two negotiators different ranks, their views agree nowhere."""
        ranks = repr([(rank.text, in_slot) for rank, in_slot in self.supply.criteria])
        return (np.array(self._digests, _DIGEST) ^ np.uint64(_hash(ranks))).tobytes()

    def differing(self, view: bytes) -> set[SlotKey]:
        """The slots here that another negotiator may know in another state, or not at all."""
        parts = np.flatnonzero(np.frombuffer(view, _DIGEST) != np.frombuffer(self.view(), _DIGEST))
        return {key for part in parts.tolist() for key in self._stamps[part]}

    def _stamp(self, key: SlotKey, position: Position | None) -> None:
        part = zlib.crc32(key.name.encode()) % VIEW_PARTS
        self._digests[part] ^= self._stamps[part].pop(key, 0)
        if position:
            stamp = self._stamps[part][key] = _hash(repr((*key, position.boot, position.number)))
            self._digests[part] ^= stamp


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest())
