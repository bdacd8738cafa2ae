"""Sites in the collector's core."""

import pytest

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.events import AdArrived, AdExpired, AdWithdrawn
from kuntur_proto.subjects import Principal, Role
from tests.negotiator.rig import NOW
from tests.sites.conftest import ADMIN, make_catalog, site

NODE = Principal(Role.STARTD, "node")
FIGURES = ("UpdatesTotal", "UpdatesSequenced", "UpdatesLost", "UpdatesHistory")


def later(seconds):
    return Now(NOW.wall + seconds, NOW.mono + seconds)


def listed(catalog):
    return {ad["Name"]: ad for _, ad in catalog.ads("Machine", None)}


def figures(ad):
    return tuple(ad[name] for name in FIGURES)


def slot_update(number, boot="a"):
    slot = ClassAd({"MyType": "Machine", "Name": "big@node"})
    return AdUpdate(Position(boot, number, whole=True), 900, (AdChange("big@node", slot),))


@pytest.mark.parametrize(
    "sender",
    [
        Principal(Role.USER, "ann"),
        Principal(Role.USER, "far"),
        Principal(Role.ROUTER, "near"),
        Principal(Role.ROUTER, "boss"),
        Principal(Role.ROUTER, "pool"),
    ],
)
def test_only_an_admin_or_the_site_may_advertise_or_withdraw(catalog, sender):
    catalog.advertise(Principal(Role.ROUTER, "far"), site(Version=1), NOW)
    with pytest.raises(RefusedError):
        catalog.advertise(sender, site(Version=2), NOW)
    with pytest.raises(RefusedError):
        catalog.withdraw(sender, "far", NOW)
    assert listed(catalog)["far"]["Version"] == 1
    assert catalog.withdraw(ADMIN, "far", NOW) == [("far", AdWithdrawn("Machine"))]
    assert not listed(catalog)


@pytest.mark.parametrize("name", ["big@node", "BIG@Node", "slot1_7@node"])
def test_site_cannot_take_a_slots_name(catalog, name):
    catalog.on_update(NODE, slot_update(1), NOW)
    with pytest.raises(RefusedError, match="slot of the startd node"):
        catalog.advertise(ADMIN, site(name), NOW)


def test_only_a_higher_number_replaces_the_ad_but_any_renews_it(catalog):
    _, told = catalog.advertise(ADMIN, site(UpdateSequenceNumber=5, Version=1), NOW)
    assert told == [("far", AdArrived("Machine"))]
    for number in (4, 5):
        answer, told = catalog.advertise(ADMIN, site(UpdateSequenceNumber=number), later(50))
        assert (answer.kept, told) == (5, [])
    assert catalog.on_tick(later(149)) == []
    ad = listed(catalog)["far"]
    assert (ad["Version"], ad["LastHeardFrom"]) == (1, NOW.wall + 50)
    answer, _ = catalog.advertise(ADMIN, site(UpdateSequenceNumber=6, Version=2), later(149))
    assert (answer.kept, listed(catalog)["far"]["Version"]) == (None, 2)
    assert catalog.on_tick(later(249)) == [("far", AdExpired("Machine"))]
    assert not listed(catalog)


def test_updates_are_counted_as_htcondor_counts_them(catalog):
    for number in (1, 2, 5):
        catalog.on_update(NODE, slot_update(number), NOW)
        catalog.advertise(ADMIN, site(UpdateSequenceNumber=number, DaemonStartTime=1), NOW)
        catalog.advertise(ADMIN, site("timed", UpdateSequenceNumber=number), NOW)
    ads = listed(catalog)
    assert figures(ads["far"]) == figures(ads["big@node"]) == (3, 4, 2, "0x6" + 31 * "0")
    assert figures(ads["timed"]) == (3, 0, 0, "0x" + 32 * "0")
    catalog.on_update(NODE, slot_update(90, boot="b"), NOW)
    assert figures(listed(catalog)["big@node"]) == (4, 5, 2, "0x3" + 31 * "0")
    catalog.advertise(ADMIN, site(UpdateSequenceNumber=2**62, DaemonStartTime=1), NOW)
    assert listed(catalog)["far"]["UpdatesHistory"] == "0x7" + 31 * "f"


def test_collectors_agree_in_whatever_order_they_hear(catalog):
    catalog.advertise(ADMIN, site(), NOW)
    catalog.advertise(ADMIN, site("gone"), NOW)
    first = catalog.board.take_news(NOW)
    catalog.withdraw(ADMIN, "gone", NOW)
    catalog.advertise(ADMIN, site(Version=2), later(-5))
    second = catalog.board.take_news(NOW)
    for order in ((first, second), (second, first)):
        other = make_catalog()
        for news in order:
            other.on_site_news(news, NOW)
            listed(other)
        assert listed(other) == listed(catalog)
        assert [ad["Version"] for ad in listed(other).values()] == [2]
