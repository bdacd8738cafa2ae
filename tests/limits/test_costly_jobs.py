"""One user's costly expressions hold up nobody else. All of it goes by counted work."""

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_classad.limits import OutOfTurn, Turn
from kuntur_negotiator import effort, matchmaker, scout
from kuntur_negotiator.effort import CREDIT_STEPS, CREDIT_STEPS_PER_S, TURN_STEPS
from kuntur_negotiator.matchmaker import Criterion, Matchmaker, ShapeKey, SlotKey
from kuntur_negotiator.step import WORK
from kuntur_proto.ads import Position
from kuntur_proto.matching import Demand, ExplainShape
from kuntur_proto.subjects import Principal, Role
from tests.limits.costly import PacedRig, costly_jobs, distinct_slots, kinds, ladder
from tests.negotiator.rig import NOW, Rig, job, slot

KINDS = kinds(rungs=10)
ORDINARY = [(job("other"), 1)]


@pytest.fixture
def small(monkeypatch):
    """A tenth of the real amounts, which makes for a tenth of the time."""
    for name in ("TURN_STEPS", "CREDIT_STEPS", "CREDIT_STEPS_PER_S", "MAX_STEPS"):
        monkeypatch.setattr(effort, name, getattr(effort, name) // 10)
    monkeypatch.setattr(effort, "ORDINARY_STEPS", 5000)
    monkeypatch.setattr(matchmaker, "PATIENCE_STEPS", matchmaker.PATIENCE_STEPS // 10)


@pytest.mark.parametrize("kind", KINDS)
def test_another_user_is_served_in_the_first_step_and_that_step_is_short(kind):
    rig = PacedRig(distinct_slots(300))
    rig.want("costly", costly_jobs(KINDS[kind], 100))
    before = rig.step()
    rig.want("other", ORDINARY)
    [work] = rig.until_offered("other", most_steps=1)
    # Placing and diagnosis have an allowance each, and a regexp is charged after the fact.
    assert 0 < max(before, work) < 10 * TURN_STEPS


def test_accounting_groups_do_not_multiply_the_allowance():
    rig = PacedRig(distinct_slots(300))
    make = KINDS["requirements"]
    rig.want("costly", costly_jobs(lambda n: make(n) | {"AccountingGroup": f"g{n}"}, 100))
    assert rig.step() < 10 * TURN_STEPS


def test_costly_jobs_get_only_what_their_credit_allows(small):
    rig = PacedRig(distinct_slots(300))
    rig.want("costly", costly_jobs(KINDS["requirements"], 3))
    work = 0
    while rig.now.mono < NOW.mono + 10:
        work += rig.step()
    allowed = (CREDIT_STEPS + 10 * CREDIT_STEPS_PER_S) // 10
    assert allowed / 2 < work < allowed * 1.2


def test_a_costly_job_matches_the_only_slot_that_suits_it(small):
    rig = PacedRig(distinct_slots(60))
    wanted = ladder(11) | {"Requirements": Expr(f"Heavy == {1059 << 11} + time() * 0")}
    rig.want("costly", [(job("costly", **wanted), 1)])
    assert len(rig.until_offered("costly", most_steps=600)) > 20
    assert rig.now.mono > NOW.mono + 5  # so the review of what reads the clock did not reset it
    assert rig.offers_to("costly")[0].startd == "node59"


def test_a_job_that_is_only_somewhat_costly_gets_its_best_slot_and_keeps_its_place(small):
    rig = PacedRig(distinct_slots(100))
    first = job("costly", **ladder(7), Rank=Expr("Heavy"), JobPrio=1)
    rig.want("costly", [(job("costly"), 1), (first, 1)])
    assert len(rig.until_offered("costly", most_steps=100)) > 3
    offer = rig.offers_to("costly")[0]
    assert (offer.shape, offer.startd) == (1, "node99")


def test_its_share_is_kept_for_a_user_who_needs_a_few_steps(small):
    costly = job("costly", **ladder(8), Requirements=Expr("Heavy > 0"))
    rig = Rig([slot(1, Mips=n + 1) for n in range(20)])
    assert rig.granted([(costly, 20), (job("other"), 20)]) == [10, 10]


def test_a_share_is_not_kept_for_long(small):
    rig = PacedRig(distinct_slots(100))
    rig.want("costly", [(job("costly", **KINDS["requirements"](1)), 1000)])
    rig.want("other", [(job("other"), 400)])
    while rig.now.mono < NOW.mono + 1:
        rig.step()
    assert sum(offer.count for offer in rig.offers_to("other")) == 400


def test_the_last_of_many_shapes_is_reached_while_slots_keep_changing(small):
    rig = PacedRig(distinct_slots(20))
    rig.want("costly", [*costly_jobs(KINDS["each slot"], 200), (job("costly"), 1)])
    rig.step()
    assert rig.core.explain(ExplainShape("costly", 200), rig.now).cause == "costly"
    for edition in range(2, 100):
        for number, ad in enumerate(distinct_slots(20)):
            rig.advertise(number, ad, [rig.core], edition)
        rig.step()
        if rig.offered:
            break
    assert [offer.shape for offer in rig.offers_to("costly")] == [200]


def test_why_names_the_costly_attribute_and_what_to_do():
    rig = PacedRig(distinct_slots(300))
    rig.want("costly", costly_jobs(kinds(rungs=13)["rank"], 1))
    rig.step()
    rig.step()
    found = rig.core.explain(ExplainShape("costly", 0), rig.now)
    assert found.cause == "costly"
    assert "Its Rank takes over 20,000 steps" in found.evidence[0]
    assert "kuntur edit" in found.advice[0]


def test_nobody_waits_for_a_scout_that_is_at_work_on_another_users_costly_shapes():
    rig = PacedRig(distinct_slots(300), scouts=1)
    jobs = costly_jobs(KINDS["requirements"], 40) + [(job("other", JobPrio=n), 1) for n in range(9)]
    rig.want("queue", jobs)
    [(name, letter)] = rig.turn("leader", []).letters
    answer = rig.turn(name, [letter])
    assert answer.more
    assert TURN_STEPS < answer.counts[WORK] < 2 * TURN_STEPS
    rig.turn("leader", [letter for _, letter in answer.letters])
    assert rig.core.market.usage.of("other@site") == 9

    gone = Demand(Position("boot", 2, whole=True), 60, 1, shaped_by=rig.core.market.supply.reads)
    rig.core.on_message(Principal(Role.SCHEDD, "queue"), gone, NOW)
    rig.core.on_tick(NOW)
    [(_, letter)] = rig.turn("leader", []).letters
    assert not rig.turn(name, [letter]).more


@pytest.mark.parametrize(("rungs", "leaders_part"), [(3, 0.8), (5, 0.8), (8, 1.1)])
def test_a_scout_takes_costly_shapes_off_the_leader_or_else_hands_them_back(
    small, monkeypatch, rungs, leaders_part
):
    for name in ("TURN_STEPS", "ORDINARY_STEPS"):
        monkeypatch.setattr(scout, name, getattr(effort, name))
    monkeypatch.setattr(effort, "CREDIT_STEPS", 10**9)
    monkeypatch.setattr(matchmaker, "PATIENCE_STEPS", 10**9)

    def ranked(n):
        return ladder(rungs, f"TARGET.Mips + {n}") | {"Rank": Expr("Heavy")}

    def play(scouts):
        rig = Rig(distinct_slots(100), scouts=scouts)
        offers = rig.offers(costly_jobs(ranked, 8 if rungs < 8 else 2))
        return sorted(offer.slot for offer in offers), rig.counts["leader"][WORK]

    (alone, all_work), (together, work) = play(0), play(1)
    assert together == alone != []
    assert work < leaders_part * all_work


@pytest.mark.parametrize("steps", [400, 1500, 6000])
def test_a_sweep_finds_what_one_go_would_while_slots_come_and_go(steps):
    asked = job(Requirements=Expr("int(Mips) % 3 > 0"), Rank=Expr("int(Mips) * 37 % 101"))
    whole, swept = (Matchmaker((Criterion(Expr("MY.Rank"), False),)) for _ in range(2))

    def put(number, ad):
        for each in (whole, swept):
            each.set_slot(SlotKey("node", str(number)), ad)

    for number in range(200):
        put(number, slot(1, Mips=number))
    pauses = 0
    while best := whole.best(ShapeKey("", 1), asked, NOW.wall):
        try:
            with Turn(steps):
                found = swept.best(ShapeKey("", 1), asked, NOW.wall)
        except OutOfTurn:
            pauses += 1
            put(3 * (pauses % 60), None)  # moves the last row, and is no slot that matches
            continue
        assert found == best
        put(int(best.slot.name), None)
    assert pauses


def test_a_turn_changes_no_value():
    ad = ClassAd(ladder(10, "1"))
    with Turn(10) as lenient:
        assert ad.evaluate("Heavy") == 1024
    with pytest.raises(OutOfTurn), Turn(1000, strict=True) as strict:
        ad.evaluate("Heavy")
    assert strict.spent == 1001 < lenient.spent
