"""Listing the queue by columns gives what making every job's ad would give."""

import random
from functools import partial

import pytest

from kuntur_bus.pages import parse_constraint
from kuntur_classad import AdTable, ClassAd, Expr, is_true
from kuntur_classad.table import column_of
from kuntur_cli.cells import for_each, values_of
from kuntur_cli.listing import show_value
from kuntur_proto.commands import Action, JobPage, QueryQueue, Selection
from kuntur_proto.wire import decode, encode
from kuntur_schedd import listing, work
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queries import live_ad
from tests.admission.conftest import NOW

VALUES = [None, 1, 1.0, True, 2, "a", "é", Expr("Size + 1"), Expr("ProcId"), Expr("Environment")]
NAMES = [
    *("ClusterId", "procid", "GlobalJobId", "JobStatus", "Size", "MARK", "Environment", "Absent"),
    *("HoldReason", "LastRejMatchReason", "AutoClusterId", "RemoteHost", "ServerTime", "Mark"),
]
CONSTRAINTS = [
    *(None, None, None, "true", "false", "Size =?= 1", "isReal(Size)", "Mark > 1", "Twice > 2"),
    *("JobStatus == 5", "ProcId % 2 == 0", 'Environment == "A=1"', 'Mark == "A=1"'),
    *('eval(strcat("Si", "ze")) == 2', 'MY[strcat("Si", "ze")] == 2', "TARGET.Size =?= undefined"),
    *("AutoClusterId % 2 == 0", "ServerTime > Size", "RemoteHost isnt undefined"),
]


def listed(schedd, query, view):
    ads, pages, wanted = [], 0, query.limit
    while True:
        page = listing.list_jobs(schedd.core.queue, schedd.core.dispatch, query, view, NOW.wall)
        page = decode(encode(page), JobPage)
        for name in NAMES[pages % 3 :: 3]:
            assert column_of(page.ads, name) == [ad.get(name) for ad in page.ads]
        assert [page.ads[index] for index in range(len(page.ads))] == list(page.ads)
        ads, pages = [*ads, *page.ads], pages + 1
        if page.cursor is None:
            return ads, pages
        left = wanted and wanted - len(ads)
        query = QueryQueue(query.selection, query.projection, left, page.cursor)


def plainly(schedd, query, view):
    constraint = parse_constraint(query.selection.constraint or "true")
    ads = [view(live_ad(job, schedd.core.dispatch)) for job in schedd.core.queue.jobs()]
    if "ServerTime" in f"{query.selection.constraint} {query.projection}":
        ads = [ClassAd({"ServerTime": int(NOW.wall)}, ad) for ad in ads]
    ads = [ad for ad in ads if is_true(constraint.evaluate(ad))][: query.limit]
    return ads if query.projection is None else [ad.project(query.projection) for ad in ads]


def stir(schedd, rng):
    def column(values):
        return rng.choices(rng.sample(values, 2), k=8)

    for _ in range(3):
        more = rng.choice([{}, {"JobMaterializeMaxIdle": 3}, {"JobStatus": column([1, 5])}])
        varied = {"Size": column(VALUES[:7]), "Mark": column(VALUES), "RequestCpus": column([1, 2])}
        secrets = column([None, "A=1", "A=2"])
        schedd.submit(Twice=Expr("2 * Size"), Environment=secrets, **varied, **more)
    for _ in range(8):
        cluster = rng.randint(1, 3)
        jobs = rng.choice([[cluster], [(cluster, proc) for proc in rng.sample(range(8), 3)]])
        match rng.randrange(3):
            case 0:
                schedd.act(rng.choice(list(Action)), *jobs)
            case 1:
                name = rng.choice(["mark", "Size", "Environment"])
                schedd.edit(*jobs, **{name: rng.choice([1, 2.0, "A=1"])})
            case 2 if schedd.core.dispatch.shapes.by_id:
                schedd.start()


@pytest.mark.parametrize("seed", range(12))
def test_a_listing_has_the_ads_of_the_jobs(schedd, monkeypatch, seed):
    rng = random.Random(seed)
    stir(schedd, rng)
    for _ in range(60):
        monkeypatch.setattr(work, "PART", rng.choice([3, 1000]))
        monkeypatch.setattr(listing, "_MOST_CELLS", rng.choice([20, 100_000, 100_000]))
        monkeypatch.setattr(listing, "PAGE_S", rng.choice([-1, 60, 60]))
        monkeypatch.setattr(listing, "PAGE_BYTES", rng.choice([60, 1 << 20]))
        projection = rng.choice([None, tuple(rng.sample(NAMES, rng.randrange(6)))])
        limit = rng.choice([None, None, rng.randrange(12)])
        query = QueryQueue(Selection(constraint=rng.choice(CONSTRAINTS)), projection, limit)
        view = view_of(rng.choice(["ann", "bob"]), False)
        assert listed(schedd, query, view)[0] == plainly(schedd, query, view), query


def test_chance_is_asked_for_each_job(schedd):
    schedd.submit(200, Toss=Expr("random(2)"))
    for constraint in ("random(2) == 0", "Toss == 0"):
        ads, _ = listed(schedd, QueryQueue(Selection(constraint=constraint)), view_of("ann", False))
        assert 0 < len(ads) < 200


def test_large_jobs_fill_several_pages_and_keep_the_order_of_the_projection(schedd, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_BYTES", 2500)
    schedd.submit(Args=[str(n) * 1000 for n in range(9)])
    ads, pages = listed(schedd, QueryQueue(projection=("Args", "Cmd")), view_of("ann", False))
    assert [list(ad) for ad in ads] == [["Args", "Cmd"]] * 9
    assert pages >= 3


@pytest.mark.parametrize("seed", range(30))
def test_a_column_has_the_cell_of_each_ad(seed):
    rng = random.Random(seed)
    choices = {name: rng.sample(VALUES, rng.randint(1, 3)) for name in ("Mark", "Other")}
    choices["Size"] = [1, 2]
    rows = [{name: rng.choice(values) for name, values in choices.items()} for _ in range(20)]
    ads = [ClassAd({name: it for name, it in row.items() if it is not None}) for row in rows]

    def cell(ad):
        return repr((ad.evaluate("Mark"), ad.evaluate("Other")))

    assert for_each(ads, ["Mark", "Other"], cell) == list(map(cell, ads))
    for name in choices:
        show = partial(lambda name, ad: show_value(ad.evaluate(name)), name)
        assert values_of(ads, name, show) == list(map(show, ads))


@pytest.mark.parametrize("odd", [2**63, -(2**63) - 1, {}, b"x"])
def test_a_long_column_off_the_wire_is_checked_like_a_short_one(odd):
    rows = [[number] for number in range(500)]
    plain = {"shared": {}, "columns": ["N"], "rows": rows}
    assert AdTable.from_plain(plain).rows == list(map(tuple, rows))
    rows[250] = [odd]
    with pytest.raises(ValueError, match="'N' must be"):
        AdTable.from_plain(plain)
