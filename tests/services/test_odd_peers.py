"""Messages that are well formed but that Kuntur's own startd would never send."""

import asyncio
import contextlib

from kuntur_bus.connection import Bus
from kuntur_classad import ClassAd, Expr
from kuntur_pool import nats_server
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.claims import Boot, Claim, Claimed, Ended, Reports, Run, Slot
from kuntur_proto.jobs import Exited, Resources
from kuntur_proto.subjects import ADS, Address, Principal, Role
from tests.waiting import eventually

ODD = Principal(Role.STARTD, "odd")
SERVICES = ("collector", "negotiator", "schedd")
SLOT = {"MyType": "Machine", "State": "Unclaimed", "Requirements": True, "Odd": True}
SLOT |= {"Cpus": 1, "Memory": 1000, "Disk": 10**6}


async def be_a_startd(pool, ads, slot_name):
    """Advertises the ads, and reports success for the first run that it is given."""
    credentials = nats_server.enrol(pool.directory, ODD)
    bus = await Bus.connect(pool.directory.servers(), credentials, patient=True)
    async with contextlib.AsyncExitStack() as closing, asyncio.timeout(30):
        closing.push_async_callback(bus.close)
        heard = asyncio.Queue()
        await bus.listen(Address(*ODD), heard.put_nowait)
        changes = tuple(AdChange(name, ClassAd(ad)) for name, ad in ads.items())
        await bus.send(ADS, AdUpdate(Position("boot", 1, whole=True), 600, changes))
        while True:
            delivery = await heard.get()
            match getattr(delivery.message, "orders", ()):
                case [Claim(offer), *_]:
                    report = Claimed(offer, (Slot("claim", slot_name, Resources(1, 1, 1)),))
                case [Run(claim, run), *_]:
                    report = Ended(claim, run, Exited(), started=True)
                case _:
                    continue
            await bus.send(Address(*delivery.sender), Reports(Boot("h", "b"), 1.0, (report,)))
            if isinstance(report, Ended):
                return


def test_odd_names_and_amounts_stop_no_service(pool):
    pids = [pool.pid(service) for service in SERVICES]
    pool.submit("executable = /bin/true\n+Requirements = TARGET.Odd\nlog = job.log\nqueue")
    ads = {
        "": {"MyType": "Nameless"},
        "é" * 5000: {"MyType": "Long"},
        "slot1@odd": SLOT | {"Memory": 1e300, "Rank": Expr('real("NaN")')},
    }
    asyncio.run(be_a_startd(pool, ads, "s" * 2_000_000))
    pool.kuntur("wait", 1, "--timeout", 20)
    eventually(lambda: "Long" in pool.kuntur("events", "--type", "ad", "--json").stdout)
    assert "started" in pool.kuntur("events", "--job", 1).stdout
    assert [pool.pid(service) for service in SERVICES] == pids
