"""A node speaks only for itself, and for the jobs that it was given."""

import asyncio
import contextlib

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd, Expr
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.claims import Boot, Claim, Claimed, Ended, Lost, Reports, Run, Slot
from kuntur_proto.files import FetchInputs, Parcel, Piece, StageOutputs, Stored, StreamOutput
from kuntur_proto.handover import HANDOVER_CLAIM, Attach, Attached
from kuntur_proto.jobs import Exited, Failed, Resources
from kuntur_proto.spool import FetchCheckpoint, StoreCheckpoint
from kuntur_proto.subjects import ADS, Address
from tests.security.conftest import SCHEDD, bus_of
from tests.waiting import eventually

BOOT = Boot("home", "boot")
SLOT = {"MyType": "Machine", "State": "Unclaimed", "Cpus": 1, "Memory": 1000, "Disk": 10**6}
SLOT |= {"Requirements": Expr("TARGET.WantsFake =?= true"), "Fake": True, "HasFileTransfer": True}
WANTS_FAKE = "+WantsFake = true\n+Requirements = TARGET.Fake\nshould_transfer_files = YES"


@pytest.fixture(scope="module")
def tickets(_site):
    return {name: _site.node(name) for name in ("given", "rogue")}


def advertising(ads, number=1):
    changes = tuple(AdChange(name, ClassAd(ad)) for name, ad in ads.items())
    return AdUpdate(Position("boot", number, whole=True), 600, changes)


def test_ads_cannot_pass_for_another_machine_a_schedd_or_a_site(site, tickets):
    ads = {
        "slot1@honest": SLOT | {"Name": "slot1@honest"},
        "slot7@rogue": SLOT | {"Name": "slot1@honest", "IsSite": True},
        "main": {"Name": "main", "MyType": Expr('"Sched" + "uler"'), "Fake": True},
        "other": {"Name": "other", "MyType": "scheduler", "Fake": True},
    }

    async def send(update):
        async with bus_of(tickets["rogue"]) as bus:
            await bus.send(ADS, update)

    asyncio.run(send(advertising(ads)))
    listed = eventually(lambda: site.json("status", "--constraint", "Fake"))
    asyncio.run(send(advertising({}, 2)))
    assert sorted(ad["Name"] for ad in listed) == ["main", "other", "slot7@rogue"]
    assert {(ad["MyType"], ad.get("IsSite")) for ad in listed} == {("Machine", None)}


def test_run_is_reached_only_by_the_node_that_has_it(local, tickets):
    job = local.queue("true", WANTS_FAKE)

    async def take_a_run(bus):
        heard = asyncio.Queue()
        await bus.listen(Address(*bus.principal), heard.put_nowait)
        await bus.send(ADS, advertising({"slot1@given": SLOT}))
        names = iter(["slot1@honest", "slot1@given"])
        while True:
            for order in getattr((await heard.get()).message, "orders", ()):
                if isinstance(order, Run):
                    return order
                if isinstance(order, Claim):
                    slot = Slot(name := next(names), name, Resources(1, 1, 1))
                    await bus.send(SCHEDD, Reports(BOOT, 1.0, (Claimed(order.offer, (slot,)),)))

    async def play():
        async with contextlib.AsyncExitStack() as closing, asyncio.timeout(120):
            given, rogue = [await closing.enter_async_context(bus_of(t)) for t in tickets.values()]
            order = await take_a_run(given)
            assert order.ad["RemoteHost"] == "slot1@given"
            piece, run, answers = Piece(b"out", 0o600), order.run, Parcel | Stored | Failed
            await rogue.send(SCHEDD, Reports(BOOT, 2.0, (Ended(order.claim, run, Exited(7)),)))
            await rogue.send(SCHEDD, Reports(BOOT, 3.0, (Lost(order.claim, "gone"),)))
            for claim in (order.claim, HANDOVER_CLAIM):
                for request in (
                    FetchInputs(claim, run),
                    StageOutputs(claim, run, (piece,)),
                    StreamOutput(claim, run, piece),
                    FetchCheckpoint(claim, run, 0),
                    StoreCheckpoint(claim, run, 1, 0, (piece,), last=True),
                ):
                    with pytest.raises(RefusedError, match="not open under this claim"):
                        await rogue.request_any(SCHEDD, request, answers, 30)
            with pytest.raises(RefusedError, match="cannot read"):
                await rogue.request(SCHEDD, Attach("router", "true"), Attached, 30)

            assert await given.request(SCHEDD, FetchInputs(order.claim, run), Parcel, 30)
            for name in (b"../escaped", bytes(local.work / "absolute")):
                outside = StageOutputs(order.claim, run, (Piece(name, 0o600),))
                assert isinstance(await given.request_any(SCHEDD, outside, answers, 30), Failed)
            await given.send(ADS, advertising({}, 2))
            await given.send(SCHEDD, Reports(BOOT, 4.0, (Ended(order.claim, run, Exited(0)),)))

    asyncio.run(play())
    local.kuntur("wait", job)
    assert local.job(job)["NumJobMatches"] == 1
