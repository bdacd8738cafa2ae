"""Grid jobs and sites in the negotiator's core."""

from collections import Counter

from kuntur_bus.clock import Now
from kuntur_classad import Expr
from kuntur_proto.matching import Charge, Offers
from kuntur_proto.sites import SiteNews
from kuntur_proto.subjects import COLLECTOR, Principal
from tests.negotiator.rig import NOW, Rig, job, slot
from tests.sites.conftest import ADMIN, make_catalog, site

TWO = Expr("CurMatches < 2")


def grid(user="one", **more):
    return job(user, **{"JobUniverse": 9, "GridResource": "$$(GridResource)"} | more)


class SiteRig(Rig):
    def __init__(self, sites, slots=(), **knobs):
        super().__init__(slots, **knobs)
        self.catalog = make_catalog()
        for ad in sites:
            self.post(ad)

    def post(self, ad):
        self.catalog.advertise(ADMIN, ad, NOW)
        self.core.on_message(Principal(*COLLECTOR), self.catalog.board.take_news(NOW), NOW)

    def further(self, now=NOW):
        messages = self.core.take_step(now).messages
        return sum(o.count for _, m in messages if isinstance(m, Offers) for o in m.offers)

    def places(self, wanted):
        counts = Counter()
        for offer in self.offers(wanted):
            counts[offer.shape, offer.slot] += offer.count
        return counts


def test_grid_jobs_match_only_sites_and_others_only_slots():
    rig = SiteRig([site(Requirements=TWO)], [slot(8)])
    assert rig.places([(grid(), 5), (job(), 9)]) == {(0, "far"): 2, (1, "slot1@node0"): 8}
    assert "only jobs of the grid universe" in rig.why(1, "far").summary
    assert "matches only sites" in rig.why(0, "slot1@node0").summary


def test_only_a_higher_number_starts_the_count_afresh():
    rig = SiteRig([site(Requirements=TWO, UpdateSequenceNumber=1)])
    assert rig.granted([(grid(), 9)]) == [2]
    rig.post(site(Requirements=TWO, UpdateSequenceNumber=1))
    assert rig.further() == 0
    rig.post(site(Requirements=TWO, UpdateSequenceNumber=2, CurMatches=1))
    assert rig.further() == 1


def test_another_negotiator_goes_on_from_the_count():
    first, second = SiteRig([site(Requirements=TWO)]), SiteRig([])
    first.granted([(grid(), 1)])
    news = SiteNews(tuple(first.core.market.sites.board.records.values()))
    second.core.on_message(Principal(*COLLECTOR), news, NOW)
    assert second.granted([(grid(), 9)]) == [1]


def test_without_want_ad_revaluate_an_ad_takes_one_match_a_minute():
    rig = SiteRig([site(WantAdRevaluate=False)])
    assert rig.granted([(grid(), 9)]) == [1]
    assert "WantAdRevaluate" in rig.why(0).advice[0]
    rig.core.market.sites.on_tick(then := Now(NOW.wall + 60, NOW.mono + 60))
    rig.core.configure(rig.core.market.settings)
    assert rig.further(then) == 1


def test_rank_decides_and_equals_take_turns():
    sites = [site("a"), site("b"), site("best", Speed=9, Requirements=TWO)]
    places = SiteRig(sites).places([(grid(Rank=Expr("TARGET.Speed")), 8)])
    assert places == {(0, "best"): 2, (0, "a"): 3, (0, "b"): 3}


def test_site_that_cannot_fill_in_the_resource_is_passed_over():
    rig = SiteRig([site("a"), site("b", Queue="long")])
    wanted = [(grid(GridResource=f"kuntur $$({name})"), 2) for name in ("Queue", "Gate")]
    assert rig.places(wanted) == {(0, "b"): 2}
    assert rig.why(1).summary == "its grid_resource has $$(Gate), and no site's ad has Gate"


def test_submitters_share_a_site_by_cpus():
    rig = SiteRig([site(Requirements=Expr("CurMatches < 15"))])
    assert rig.granted([(grid(RequestCpus=4), 50), (grid("two"), 50)]) == [3, 12]
    assert rig.core.market.usage.by_submitter == {"one@site": 12, "two@site": 12}


def test_jobs_at_sites_put_their_submitter_behind_for_slots():
    rig = SiteRig([site()], [slot(8)])
    assert [o.charge for o in rig.offers([(grid(RequestCpus=4), 1)], "other")] == [
        Charge("one@site", 4, (), at_site=True)
    ]
    assert rig.granted([(job(), 50), (job("two"), 50)]) == [2, 6]


def test_work_at_sites_does_not_excuse_others_from_sharing_the_slots():
    rig = SiteRig([site()], [slot(4)])
    rig.offers([(grid("far", RequestCpus=100), 1), (job("one"), 4)], "other")
    assert rig.granted([(job("two"), 50)]) == [0]
    market = rig.core.market
    dues = market.dues(market.usage.total, NOW)
    assert dues == {"far@site": 100, "one@site": 2, "two@site": 2}


def test_limits_and_quotas_bind_grid_jobs():
    knobs = {"DB_LIMIT": 3, "GROUP_NAMES": "lab", "GROUP_QUOTA_lab": 8}
    rig = SiteRig([site(GlueCEStateTotalCPUs=80)], **knobs)
    grouped = grid("two", AccountingGroup="lab.two", RequestCpus=2)
    assert rig.granted([(grid(ConcurrencyLimits="db"), 9), (grouped, 9)]) == [3, 4]
    assert [rig.why(shape).cause for shape in (0, 1)] == ["concurrency_limit", "quota"]


def test_why_names_the_clause_on_either_side():
    rig = SiteRig([site(Free=3, Requirements=Expr('TARGET.User != "two@site"'))], [slot(8)])
    picky = grid(Requirements=Expr("TARGET.Name =!= 7 && TARGET.Free > 4"))
    assert rig.granted([(picky, 1), (grid("two"), 1)]) == [0, 0]
    found = rig.why(0)
    assert found.summary == "it needs Free > 4, and the most that any site has is 3"
    assert [clause.alone for clause in found.clauses] == [1, 0, 1]
    assert rig.why(1).summary.startswith("no site that it could run at accepts it: TARGET.User !=")
    assert rig.why(1, "FAR").summary.startswith("far does not accept it")


def test_why_says_that_there_are_no_sites():
    rig = SiteRig([], [slot(8)])
    assert rig.granted([(grid(), 1)]) == [0]
    assert rig.why(0).cause == "no_sites"
