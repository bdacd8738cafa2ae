"""What a command asks of the event loop, which also serves leases, has a limit."""

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_bus.pages import MAX_EXPRESSION_CHARS, parse_constraint
from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_proto.commands import Edited, ReserveCluster, Submit, Submitted
from kuntur_proto.subjects import Principal, Role
from kuntur_schedd.admission import allowance
from tests.admission.conftest import JOB, NOW
from tests.limits.costly import ladder

RULES = {
    "requirement": "SUBMIT_REQUIREMENT_NAMES = m\nSUBMIT_REQUIREMENT_m = RequestMemory > 0\n",
    "transform": "JOB_TRANSFORM_NAMES = m\nJOB_TRANSFORM_m = EVALSET Twice 2 * RequestMemory\n",
}
COSTLY = Expr("Heavy + ProcId")


@pytest.fixture(autouse=True)
def small_allowance(monkeypatch):
    monkeypatch.setattr(allowance, "STEPS", 50_000)


@pytest.mark.parametrize("rule", RULES)
def test_the_sites_rules_have_one_allowance_for_a_whole_submission(make_schedd, rule):
    schedd, job = make_schedd(RULES[rule]), ladder(10, "1") | {"RequestMemory": COSTLY}
    assert "limit of 50,000 steps" in schedd.submit(30, **job).reason
    assert isinstance(schedd.submit(2, **job), Submitted)


def test_they_have_one_for_an_edit_of_many_clusters(make_schedd):
    schedd = make_schedd(RULES["requirement"])
    for _ in range(15):
        schedd.submit(2, **ladder(10, "1"), RequestMemory=1)
    assert "limit of 50,000 steps" in schedd.edit("ann", RequestMemory=COSTLY).reason
    assert schedd.edit(1, RequestMemory=COSTLY) == Edited(2)


@pytest.mark.parametrize(
    ("rows", "is_aside"), [([(1,)], False), ([(1,)] * 11, True), ([(Expr("a+" * 30_000),)], True)]
)
def test_only_a_few_small_jobs_are_checked_outside_a_thread(schedd, rows, is_aside):
    cluster = schedd.tell(Role.USER, "ann", ReserveCluster("key")).cluster
    submit = Submit("key", cluster, AdTable(ClassAd(JOB), ("A",), rows))
    doing = schedd.core.commands.obey(Principal(Role.USER, "ann"), submit, lambda: NOW)
    assert callable(next(doing, None)) is is_aside


def test_a_long_constraint_is_refused_unread_but_may_have_a_long_string():
    with pytest.raises(RefusedError, match="the constraint has 500,001 characters"):
        parse_constraint("(" * (MAX_EXPRESSION_CHARS + 1))
    assert parse_constraint(f'Owner == "{"x" * MAX_EXPRESSION_CHARS}"')


def test_the_expressions_of_an_edit_count_together(schedd):
    schedd.submit(1)
    half = Expr("a+" * (MAX_EXPRESSION_CHARS // 4) + "a")
    assert "the edit has 500,002 characters" in schedd.edit(1, A=half, B=half).reason
