"""The collector's columns change no answer, and spare a query the other ads."""

import gc
import random
import tracemalloc

import pytest
from msgspec.structs import replace

from kuntur_classad import ClassAd, Expr, is_true
from kuntur_collector import index
from kuntur_proto.ads import AdChange, AdUpdate, Position, QueryAds
from kuntur_proto.subjects import Principal, Role
from tests.negotiator.rig import NOW
from tests.negotiator.test_matchmaker import NAMES, ad_from, expression, palettes
from tests.sites.conftest import make_catalog

ODD = [
    "UpdatesTotal > 2",
    "Parent.A > 1",
    "TARGET.A == 1",
    "TARGET.CurrentTime > 0",
    'Name == "SLOT1@node2"',
    "G",
]


def everything(catalog, query):
    ads = []
    while True:
        page = catalog.query(query, NOW)
        ads += page.ads
        if page.cursor is None:
            return ads
        query = replace(query, cursor=page.cursor)


@pytest.mark.parametrize("seed", range(6))
def test_a_query_finds_what_the_plain_evaluator_would_as_ads_come_change_and_go(seed, monkeypatch):
    chance, catalog, found = random.Random(seed), make_catalog(), 0
    if seed % 3 == 2:
        monkeypatch.setattr(index, "_TURN_STEPS", 300)
        monkeypatch.setattr("kuntur_bus.pages.PAGE_BYTES", 500)
    if seed % 2:
        monkeypatch.setattr(index, "_MOST_UNREAD", 0)
    palette = palettes(chance) | {"MyType": ["Machine", "MACHINE", "Other", None], "Name": [""]}
    palette |= {name: [None, Expr("[A = 1]"), Expr("[A = 2]")] for name in ("Parent", "Target")}
    palette["G"] = [True, Expr("UpdatesTotal % 2 == 0")]
    for number in range(1, 30):
        for node in ("node1", "node2", "node3"):
            names = [f"slot{n}@{node}" for n in chance.sample(range(8), 4)]
            changes = [
                AdChange(name, ad_from(chance, palette).project(kept), (chance.choice(NAMES),))
                for name, kept in zip(names, (palette, palette, NAMES[:2]), strict=False)
            ]
            position = Position("boot", number, whole=number % 10 == 1)
            update = AdUpdate(position, 900, tuple(changes), (names[-1],))
            catalog.on_update(Principal(Role.STARTD, node), update, NOW)
        listed = [ad for _, ad in catalog.ads(None, None)]
        assert len(listed) == sum(map(len, catalog.mirror.ads.values()))
        for text in (*ODD, *(expression(chance, 2).replace("TARGET.", "") for _ in range(6))):
            my_type = chance.choice([None, "machine"])
            wanted = [
                ad
                for ad in listed
                if my_type in (None, ad.string("MyType").lower())
                and is_true(Expr(text).evaluate(ad, now=NOW.wall))
            ]
            assert everything(catalog, QueryAds(my_type, text)) == wanted, text
            found += len(wanted)
    assert found > 100


def test_only_the_ads_that_are_wanted_are_looked_at():
    catalog, names = make_catalog(), [f"slot{n}@node" for n in range(100)]
    changes = tuple(AdChange(name, ClassAd({"Cpus": n})) for n, name in enumerate(names))
    update = AdUpdate(Position("boot", 1, whole=True), 900, changes)
    catalog.on_update(Principal(Role.STARTD, "node"), update, NOW)
    looked_at = catalog.ads(None, None, Expr("Cpus % 50 == 7 && Cpus > 0"))
    assert [ad["Cpus"] for _, ad in looked_at] == [57, 7]


def test_an_ad_that_gains_an_attribute_shares_its_names_with_those_that_have_done_the_same():
    catalog, node = make_catalog(), Principal(Role.STARTD, "node")
    for number, added in enumerate(({"Cpus": 1}, {"RemoteOwner": "ann"}), 1):
        changes = tuple(AdChange(f"slot{n}@node", ClassAd(added)) for n in (1, 2))
        catalog.on_update(node, AdUpdate(Position("boot", number, number == 1), 900, changes), NOW)
    first, second = catalog.mirror.ads[node].values()
    assert dict(first) == {"Cpus": 1, "RemoteOwner": "ann"}
    assert first._layout is second._layout


@pytest.mark.parametrize("form", ['stringListMember(Name, "{}")', 'Name == "{}"'])
def test_long_constraints_are_not_kept(form):
    catalog, chars = make_catalog(), 1_000_000
    changes = tuple(AdChange(f"slot{n}@node", ClassAd({"Name": ""})) for n in range(3))
    update = AdUpdate(Position("boot", 1, whole=True), 900, changes)
    catalog.on_update(Principal(Role.STARTD, "node"), update, NOW)
    tracemalloc.start()
    try:
        for number in range(8):
            assert not everything(catalog, QueryAds(None, form.format(str(number) * chars)))
        gc.collect()
        kept_bytes, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert kept_bytes < 4 * chars
