import pytest

from kuntur_classad import Expr
from kuntur_proto.commands import Action, Edited
from kuntur_proto.events import JobEdited
from kuntur_schedd.attributes import is_kept
from kuntur_schedd.outbox import HISTORY


def test_an_edited_job_gets_another_shape_and_an_event(schedd):
    schedd.submit(4, RequestMemory=1)
    assert schedd.edit(1, constraint="ProcId != 2", RequestMemory=2) == Edited(3)
    shapes = schedd.core.dispatch.shapes.by_id.values()
    assert {shape.ad["RequestMemory"]: len(shape.jobs) for shape in shapes} == {1: 1, 2: 3}
    edited = JobEdited("ann", {"RequestMemory": "2"})
    events = [(notice.job.proc, notice.count, notice.detail) for notice in schedd.notices()[1:]]
    assert events == [(0, 2, edited), (3, 1, edited)]


def test_a_repeated_key_edits_once(schedd):
    schedd.submit()
    schedd.edit(1, key="k", Size=1)
    schedd.edit(1, Size=2)
    assert schedd.edit(1, key="k", Size=1) == Edited(1)
    assert schedd.values("Size") == [2]


def test_a_repeated_key_is_refused_as_it_was(schedd):
    refusal = schedd.edit(1, key="k", Size=1)
    schedd.submit()
    assert schedd.edit(1, key="k", Size=1) == refusal
    assert schedd.values("Size") == [None]


def test_the_last_edit_wins_however_the_name_is_spelt(schedd):
    schedd.submit(Size=[1, 2])
    for value, name in enumerate(["size", "Size", "SIZE", "size", "Size"]):
        schedd.edit(1, **{name: value})
        assert schedd.values("Size") == [value, value]


def test_one_job_that_fails_a_requirement_stops_the_whole_edit(make_schedd):
    rule = "SUBMIT_REQUIREMENT_NAMES = R\nSUBMIT_REQUIREMENT_R = Total <= 8 && TotalIdleJobs < 2"
    schedd = make_schedd(rule.replace("< 2", "< 9"))
    schedd.submit(Total=Expr("Size * Count"), Size=1, Count=1)
    schedd.submit(Total=Expr("Size * Count"), Size=1, Count=[1, 1])
    schedd.edit((2, 1), Count=4)
    assert schedd.edit("ann", Size=3).reason.startswith("job 2.1 does not meet")
    assert schedd.values("Size") == [1, 1, 1]
    schedd.core.settings = make_schedd(rule).core.settings
    assert schedd.edit("ann", JobPrio=1) == Edited(3)


def test_who_may_edit_what(make_schedd):
    schedd = make_schedd("PROTECTED_JOB_ATTRS = Team\nIMMUTABLE_JOB_ATTRS = Site")
    schedd.submit(Team="a", Site="a")
    schedd.submit(user="bob")
    assert "site.conf:1), and ann is not an admin" in schedd.edit(1, TEAM="b").reason
    assert "IMMUTABLE_JOB_ATTRS" in schedd.edit(1, user="root", site="b").reason
    assert schedd.edit(1, user="root", Team="b") == Edited(1)
    for target in (2, (2, 0), "bob"):
        assert "job 2.0 belongs to bob" in schedd.edit(1, target, Size=1).reason
    assert schedd.edit(constraint="true", Size=2).warnings[0].endswith("did you mean Site?")
    assert schedd.values("Size") == [2, None]


@pytest.mark.parametrize(
    ("attributes", "said"),
    [
        ({}, "1 to 100 attributes"),
        ({"a b": 1}, "cannot be the name"),
        ({"owner": "bob"}, "cannot be changed"),
        ({"ProcId": 3}, "cannot be changed"),
        ({"JobStatus": 4}, "kuntur hold"),
        ({"NumJobStarts": 0}, "the schedd's record"),
        ({"Rank": Expr("1 +")}, "does not parse"),
        ({"Cmd": 3}, "must be a string"),
        ({"UserLog": "job.log"}, "absolute path"),
        ({"RequestCpus": -2}, "not negative"),
        ({"Big": "x" * 3000}, "MAX_AD_SIZE"),
        ({"RequestCups": 8}, "did you mean RequestCpus?"),
        ({"request_memory": 8}, "did you mean RequestMemory?"),
        ({"priority": 8}, "did you mean JobPrio?"),
        ({"Out": Expr("out.txt")}, "double quotes"),
    ],
)
def test_a_bad_edit_changes_nothing(make_schedd, attributes, said):
    schedd = make_schedd("MAX_AD_SIZE = 2048")
    schedd.submit(Out="out")
    refusal = schedd.edit(1, **attributes)
    assert said in f"{refusal.reason} {refusal.hint}"
    assert next(schedd.core.queue.jobs()).changes is None


def test_naming_what_is_not_there_changes_nothing(schedd):
    schedd.submit()
    assert schedd.edit(1, 2, Size=1).reason == "cluster 2 is not in the queue"
    assert schedd.edit(1, (1, 1), Size=1).reason == "job 1.1 is not in the queue"
    assert "no job" in schedd.edit(constraint="false", Size=1).reason
    assert schedd.values("Size") == [None]


def test_slips_can_be_allowed_or_only_warned_of(make_schedd):
    schedd = make_schedd("SUBMIT_NEAR_MISS_IS_ERROR = false")
    schedd.submit()
    assert schedd.edit(1, anyway=True, RequestCups=8) == Edited(1)
    assert "did you mean RequestMemory?" in schedd.edit(1, RequestMemroy=8).warnings[0]
    assert "double quotes" in schedd.edit(1, Team=Expr("physics")).warnings[0]
    assert "edit Arguments instead" in schedd.edit(1, Args="a", Arguments="b").warnings[0]
    assert schedd.edit(1, Rank=Expr("Mips"), Half=Expr("RequestCpus / 2")) == Edited(1)


def test_long_and_raw_values_make_events_that_can_be_stored(schedd):
    schedd.submit()
    schedd.edit(1, Long="x" * 100_000, Raw="\udcff")
    shown = schedd.notices()[-1].detail.attributes
    assert (len(shown["Long"]), shown["Raw"]) == (200, '"\\377"')


def test_a_running_job_keeps_its_files_until_it_has_stopped(schedd):
    schedd.submit(Out=Expr('strcat(Stem, ".out")'), Stem="a")
    schedd.start()
    assert "is running, and its files depend on Stem" in schedd.edit(1, Stem="b").reason
    assert "are running" in schedd.edit(1, RequestMemory=9).warnings[0]
    assert (schedd.running(), schedd.matchable()) == ([0], [])
    schedd.act(Action.HOLD, 1)
    assert "is still being stopped" in schedd.edit(1, Iwd="/other").reason
    schedd.finish(1, 0)
    assert schedd.edit(1, Iwd="/other") == Edited(1)


def test_nothing_that_the_schedd_writes_can_be_edited(schedd):
    schedd.submit(2)
    schedd.start(2)
    schedd.act(Action.HOLD, (1, 0))
    schedd.finish(1, 0)
    schedd.act(Action.RELEASE, 1)
    schedd.act(Action.REMOVE, (1, 0))
    schedd.finish(1, 1)
    departures = schedd.core.queue.outbox.pending[HISTORY]
    written = {name.lower() for departure in departures for name in departure.own}
    assert {key for key in written if not is_kept(key)} == {"procid", "globaljobid"}


def test_a_word_for_an_amount_is_refused(schedd):
    schedd.submit(RequestMemory=64)
    assert "RequestMemory = lots reads" in schedd.edit(1, RequestMemory=Expr("lots")).reason
    assert schedd.values("RequestMemory") == [64]
    schedd.edit(1, RequestMemory=Expr("TARGET.Memory"))
    assert schedd.values("RequestMemory") == [Expr("TARGET.Memory")]
