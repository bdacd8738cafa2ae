"""Choosing a route and making the copy."""

import re
from pathlib import Path

import pytest

from kuntur_classad import Expr, InputError
from kuntur_jobspec.routes import Load, read_routes
from tests.routes.jobs import job, routes

ANY = "UNIVERSE VANILLA\n"
ALICE = f'{ANY}REQUIREMENTS RequestCpus > 0 && Owner == "alice"\nMaxIdleJobs = 2\nMaxJobs = 5\n'


def standings(decision):
    return [verdict.standing for verdict in decision.verdicts]


def test_a_mismatch_names_the_clause_and_its_values(load):
    table = read_routes(load(routes(A=ALICE, B=ANY)))
    assert standings(table.decide(job(), {}, 0)) == ["chosen", "passed over"]
    first, _ = table.decide(job(Owner="bob"), {}, 0).verdicts
    assert (first.rule, first.values) == ('Owner == "alice"', (("Owner", '"bob"'),))


@pytest.mark.parametrize(
    ("carried", "said"),
    [
        (Load(2, 2), ("full", "MaxIdleJobs", 2, None)),
        (Load(5, 0), ("full", "MaxJobs", 5, None)),
        (Load(0, 0, 60, 0.5), ("throttled", "FailureRateThreshold", 0.03, 60)),
    ],
)
@pytest.mark.parametrize("waits", [False, True])
def test_jobs_overflow_unless_the_route_makes_them_wait(load, carried, said, waits):
    table = read_routes(load(routes(A=f"{ALICE}WaitWhenFull = {waits}", B=ANY)))
    decision = table.decide(job(), {"A": carried}, 0)
    first = decision.verdicts[0]
    assert (first.standing, first.rule, first.limit, first.until) == said
    assert (decision.chosen, decision.waits) == (None if waits else "B", waits)
    assert table.decide(job(Owner="bob"), {"A": carried}, 0).chosen == "B"


def test_only_a_route_that_makes_jobs_wait_reserves_them(load):
    assert read_routes(load(routes(A=ALICE, B=ANY))).reserves == "false"
    reserves = Expr(read_routes(load(routes(A=f"{ALICE}WaitWhenFull = true", B=ANY))).reserves)
    ads = job(), job(Owner="bob"), job(RoutedBy="jobrouter")
    assert [reserves.evaluate(ad) for ad in ads] == [True, False, False]


def test_a_copy_has_only_the_rules_that_its_route_has_set(load):
    table = read_routes(load(routes(A=f"{ANY}SET PeriodicHold Late")))
    copy = table.copy_of(job(PeriodicHold=Expr("Slow"), OnExitHold=Expr("Bad")), "A", 0).ad
    assert (copy["PeriodicHold"], "OnExitHold" in copy) == (Expr("Late"), False)


def test_round_robin_and_the_limit_of_the_router(load):
    knobs = "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\nJOB_ROUTER_MAX_JOBS = 3"
    table = read_routes(load(routes(A=ANY, B=ANY) + knobs))
    assert [table.decide(job(), {}, 0, turn).chosen for turn in range(3)] == ["A", "B", "A"]
    assert standings(table.decide(job(), {"A": Load(2), "B": Load(1)}, 0)) == ["full", "full"]


@pytest.mark.parametrize(
    "barred", [{"RoutedBy": "jobrouter"}, {"JobUniverse": 9}, {"Managed": "External"}, {"Stay": 1}]
)
def test_some_jobs_are_never_routed(load, barred):
    constraint = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT = TARGET.Stay is undefined"
    table = read_routes(load(routes(A=ANY) + constraint))
    assert table.decide(job(), {}, 0).chosen
    assert Expr(table.wants).evaluate(job()) is True
    assert standings(table.decide(job(**barred), {}, 0)) == ["unmatched"]
    assert Expr(table.wants).evaluate(job(**barred)) is False


def test_what_is_remembered_follows_a_jobs_own_expressions(load):
    table = read_routes(load(routes(A=f"{ANY}REQUIREMENTS Big\nEVALSET Was Big")))
    big, late = Expr("Size > 1"), Expr("time() > 5")
    assert [table.decide(job(Big=big, Size=n), {}, 0).chosen for n in (1, 2)] == [None, "A"]
    assert [table.decide(job(Big=late), {}, now).chosen for now in (1, 9)] == [None, "A"]
    copies = [table.copy_of(job(Big=big, Size=n), "A", 0).ad["Was"] for n in (1, 2, 1)]
    assert copies == [False, True, False]


def test_variables_pass_along_the_chain_to_the_copy(load):
    chain = (
        "JOB_ROUTER_PRE_ROUTE_TRANSFORM_NAMES = Pre\nJOB_ROUTER_TRANSFORM_Pre = a = 1\n"
        "JOB_ROUTER_POST_ROUTE_TRANSFORM_NAMES = Post\nJOB_ROUTER_TRANSFORM_Post = SET Sum $(b)3"
    )
    table = read_routes(load(routes(A=f"{ALICE}b = $(a)2") + chain))
    copy = table.copy_of(job(UserLog="x"), "A", 0, job(Owner="bob", UserLog="x")).ad
    names = ("Sum", "Owner", "RoutedFromJobId", "RouteName", "UserLog", "ClusterId")
    assert [copy.get(name) for name in names] == [123, "bob", "5.2", "A", None, None]


def test_an_edit_in_place_gives_only_what_differs(load):
    table = read_routes(load(routes(A="EditJobInPlace = true\nSET X 1\nDELETE Y")))
    edited = table.copy_of(job(Y=2), "A", 0)
    assert edited.in_place
    assert edited.changes == {"X": 1, "Y": None}
    assert table.copy_of(edited.ad, "A", 0).changes == {}


def test_a_computed_grid_type_is_refused_by_name(load):
    table = read_routes(load(routes(A="EVALSET GridResource Site\nJobFailureTest = ExitCode > 0")))
    with pytest.raises(InputError, match="grid type 'arc'"):
        table.copy_of(job(Site="arc ce"), "A", 0)
    assert [table.routes[0].has_failed(job(ExitCode=n)) for n in (0, 1)] == [False, True]


def test_the_examples_of_the_manual(load):
    page = (Path(__file__).parents[2] / "docs/routes.md").read_text()
    statements, brackets = re.findall(r"```config\n(.*?)```", page, re.DOTALL)
    for table in map(read_routes, map(load, (statements, brackets))):
        assert table.copy_of(job(), table.decide(job(), {}, 0).chosen, 0).ad["Team"] == "analysis"
        assert table.decide(job(Owner="bob"), {}, 0).chosen == "Fallback"
