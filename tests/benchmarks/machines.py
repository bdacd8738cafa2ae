"""Simulated machines, which speak a startd's protocol to a real pool over one connection.

Each advertises one slot, sends it again when asked, and notes the claims on it. None is granted.
"""

import time

from kuntur_bus import natspy
from kuntur_bus.ads import Advertiser, Pace
from kuntur_pool.enrolment import changing_keys
from kuntur_pool.members import add_node
from kuntur_proto.ads import Resend
from kuntur_proto.claims import Claim, Orders
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import (
    ADS,
    EVERYONE,
    Principal,
    Role,
    message_subject,
    sender_of,
    unescape,
)
from kuntur_proto.wire import decode_any, encode

_NODE = "simulated"


class Machines:
    def __init__(self, directory, slots):
        """`slots` has an ad under each name, as in slot1@node7."""
        self.claims = []
        """In their order of arrival."""
        with changing_keys(directory):
            startd = Principal(Role.STARTD, _NODE)
            [self._credentials] = add_node(directory, _NODE, [startd], any_name=True)
        self._servers = directory.servers()
        self._line = natspy.Client()
        self._advertisers = {}
        pace = Pace.read(directory.config(Role.STARTD))
        for name in slots:
            advertiser = self._advertisers[name.partition("@")[2]] = Advertiser(
                "boot", pace, slots.get
            )
            advertiser.touch(name)

    async def connect(self):
        await self._line.connect(self._servers, nkeys_seed_str=self._credentials.seed)
        await self._line.subscribe(f"kuntur.msg.{Role.STARTD}.*.>", cb=self._on_message)

    async def close(self):
        await self._line.close()

    async def advertise(self, machines=None):
        """Sends whatever is due, as a startd does at each tick: at first, the whole ads."""
        for machine in machines or self._advertisers:
            if update := self._advertisers[machine].take_update(time.monotonic()):
                subject = message_subject(ADS, Principal(Role.STARTD, machine))
                await self._line.publish(subject, encode(update))

    async def _on_message(self, msg):
        addressee = msg.subject.split(".")[3]
        named = self._advertisers if addressee == EVERYONE else {unescape(addressee)}
        if not (machines := [machine for machine in named if machine in self._advertisers]):
            return
        match decode_any(msg.data, ROUTES[sender_of(msg.subject).role, Role.STARTD]):
            case Resend():
                for machine in machines:
                    self._advertisers[machine].feed.whole_wanted = True
                await self.advertise(machines)
            case Orders(orders=orders):
                self.claims += [order for order in orders if isinstance(order, Claim)]
