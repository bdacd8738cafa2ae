"""Schedd and Collector on a pool. The answers are those that HTCondor's daemons give."""

import gc
import pickle
import threading
from pathlib import Path

import pytest

import kuntur
from kuntur import htcondor
from kuntur.htcondor import AdType, Collector, DaemonType, JobAction, QueryOpt, Schedd, Submit
from kuntur.htcondor.classad import ClassAd, ExprTree, quote
from tests.waiting import eventually

HELD = "executable = /bin/echo\nhold = true\n"


def column(ads, name):
    return [ad.get(name) for ad in ads]


def counts(answer):
    return {name.removeprefix("Total"): n for name, n in answer.items() if n}


@pytest.mark.parametrize(
    ("statement", "options", "arguments"),
    [
        ("", {}, ["0"]),
        ("queue 3", {}, ["0", "1", "2"]),
        ("queue 3", {"count": 2}, ["0", "1"]),
        ("queue 3", {"itemdata": None}, ["0"]),
        ("queue 3", {"itemdata": iter(["a b", "c,d"])}, ["0a b", "1c,d"]),
        ("queue 3 in (a, b)", {"count": 2}, ["0a", "1a", "2b", "3b"]),
        ("queue item, x from (\na b\nc d\n)", {}, ["0ab", "1cd"]),
        ("", {"queue": "x in (a, b)"}, ["0a", "1b"]),
        ("", {"itemdata": [{"x": 1}, {"Item": ")"}], "count": 2}, ["01", "11", "2)", "3)"]),
    ],
)
def test_jobs_are_those_of_the_statement_or_the_arguments(schedd, statement, options, arguments):
    result = schedd.submit(Submit(f'{HELD}+It = "$(Process)$(Item)$(x)"\n{statement}'), **options)
    ads = schedd.query(f"ClusterId == {int(result)}", ["It"])
    assert (result.first_proc(), result.num_procs()) == (0, len(arguments))
    assert column(ads, "It") == arguments
    assert result.clusterad()["Cmd"] == "/bin/echo"


def test_values_keep_their_meaning_from_python_to_the_queue(schedd):
    values = {"+Text": quote('a "b"'), "+Sum": ExprTree('size("\\\\ ") + 1'), "+Yes": True}
    job = Submit(HELD, output=Path("out.$(Cluster)"), **values)
    job["MY.Nested"] = ClassAd({"a": [1, 2]})
    job["requirements"] = "Cpus > 0 &&\n  Memory > 0"
    cluster = schedd.submit(Submit(str(job))).cluster()
    [ad] = schedd.query()
    assert [ad["Text"], ad.eval("Sum"), ad["Yes"], ad["Nested"]["a"]] == ['a "b"', 3, True, [1, 2]]
    assert (ad["Out"], ad["JobSubmitMethod"]) == (f"out.{cluster}", 2)
    [preview] = job.jobs(clusterid=cluster)
    for name in ("Out", "Owner", "ProcId", "Requirements", "Sum"):
        assert preview[name] == ad[name]


def test_mistake_is_refused_or_warned_of_at_its_line(schedd):
    with pytest.raises(
        htcondor.HTCondorException, match=r"(?s):3: .*did you mean request_cpus"
    ) as caught:
        schedd.submit(Submit(HELD, request_cups=2))
    assert isinstance(caught.value.__cause__, kuntur.InputError)
    with pytest.raises(ValueError, match="no jobs"):
        schedd.submit(Submit(HELD), itemdata=iter([]))
    assert schedd.query() == []
    with pytest.warns(kuntur.SubmitWarning, match="did you mean 'output'") as warned:
        schedd.submit(Submit(HELD, outptu="out"))
    assert warned[0].filename == __file__
    with pytest.warns(kuntur.SubmitWarning, match="this one queues nothing"):
        assert "b" not in Submit("a = 1\nqueue\nb = 2\nqueue")


def test_query_selects_projects_limits_and_sums_up(schedd):
    schedd.submit(Submit(f"{HELD}+Next = ProcId + 1"), count=3)
    assert column(schedd.query(ExprTree("ProcId > 0"), ["procid"]), "ProcId") == [1, 2]
    assert list(schedd.query(projection=["Cmd"])[0]) == ["Cmd", "ServerTime"]
    assert [ad.eval("Next") for ad in schedd.query(projection=["Next"], limit=2)] == [1, 2]
    assert schedd.query(callback=lambda ad: ad["ProcId"] or None) == [1, 2]
    assert (schedd.query(limit=0), len(schedd.query("", opts=QueryOpt.DefaultMyJobsOnly))) == (
        [],
        3,
    )
    [summary] = schedd.query(opts=QueryOpt.SummaryOnly)
    assert (summary["Jobs"], summary["Held"], summary["Idle"]) == (3, 3, 0)
    with pytest.raises(htcondor.HTCondorException, match="<constraint>:1"):
        schedd.query("1 +")
    with pytest.raises(htcondor.HTCondorException, match=r"lack QueryOpt\.GroupBy"):
        schedd.query(opts=QueryOpt.GroupBy)


def test_action_counts_jobs_by_what_became_of_them(schedd):
    c = schedd.submit(Submit(executable="/bin/sleep", arguments=600), count=3).cluster()
    answer = schedd.act(JobAction.Hold, [f"{c}.0", "999999.0"], ("too early", 7))
    assert counts(answer) == {"Success": 1, "NotFound": 1, "ChangedAds": 1, "JobAds": 3}
    [held] = schedd.query("JobStatus == 5")
    assert (held["HoldReason"][:9], held["HoldReasonSubCode"]) == ("too early", 7)
    assert counts(schedd.act(JobAction.Hold, f"{c}.0")) == {"AlreadyDone": 1, "JobAds": 3}
    assert counts(schedd.act(JobAction.Release, f"{c}.1")) == {"BadStatus": 1, "JobAds": 3}
    assert counts(schedd.act(JobAction.RemoveX, f"{c}.1")) == {"BadStatus": 1, "JobAds": 3}
    for nothing in ([], "false"):
        assert counts(schedd.act(JobAction.Remove, nothing)) == {"JobAds": 3}
    for slip in ("", " ", None, 1.0, ["alice"]):
        with pytest.raises(htcondor.HTCondorValueError):
            schedd.act(JobAction.Remove, slip)
    assert schedd.act(JobAction.Remove, ExprTree("ProcId == 2"))["TotalSuccess"] == 1
    assert schedd.act(JobAction.Remove, c)["TotalSuccess"] == 2


def test_edit_sets_an_expression_or_says_why_not(schedd):
    c = schedd.submit(Submit(HELD), count=2).cluster()
    assert schedd.edit(c, "Colour", quote("red")) == 2
    assert schedd.edit([f"{c}.1"], "Colour", ExprTree('strcat("b", "lue")')) == 1
    assert [ad.eval("Colour") for ad in schedd.query()] == ["red", "blue"]
    for spec, name, value in [(c, "Colour", "1 +"), (c, "Owner", '"x"'), ("false", "Colour", "1")]:
        with pytest.raises(htcondor.HTCondorException):
            schedd.edit(spec, name, value)


def test_history_runs_backwards_until_since(schedd):
    a, b, c = (schedd.submit(Submit(HELD)).cluster() for _ in range(3))
    for cluster in (a, b, c):
        schedd.act(JobAction.Remove, cluster)
    eventually(lambda: schedd.history(f"ClusterId == {c}"))

    def clusters(constraint=f"ClusterId >= {a}", **options):
        return column(schedd.history(constraint, ["ClusterId"], **options), "ClusterId")

    assert (clusters(), clusters(match=2), clusters(match=0)) == ([c, b, a], [c, b], [])
    assert clusters(since=a) == clusters(since=f"{a}.0") == clusters(None, since=a) == [c, b]
    assert clusters(f"ClusterId != {b}", since=ExprTree(f"ClusterId < {c}")) == [c]
    assert clusters(since="NoSuchThing", match=2) == [c, b]


def test_spooled_job_stays_completed_until_it_is_retrieved_and_removed(schedd, tmp_path):
    (tmp_path / "in").write_text("sent along")
    result = schedd.submit(Submit("executable = /bin/cat\ninput = in\noutput = out"), spool=True)
    schedd.spool(result)
    eventually(lambda: schedd.query("JobStatus == 4"))
    schedd.retrieve(f"ClusterId == {result.cluster()}")
    assert (tmp_path / "out").read_text() == "sent along"
    with pytest.raises(ValueError, match="spool=True"):
        schedd.spool(schedd.submit(Submit(HELD)))


def test_collector_lists_machines_and_leads_to_the_schedd(schedd, shared_pool, monkeypatch):
    schedd.submit(Submit(HELD))
    monkeypatch.setenv("KUNTUR_POOL", "nowhere")
    collector = Collector(str(shared_pool))
    [slot] = collector.query(AdType.Startd, "PartitionableSlot", ["Name", "Machine", "TotalCpus"])
    assert slot["TotalCpus"] == 4
    assert collector.locate(DaemonType.Startd, slot["Name"])["Machine"] == slot["Machine"]
    assert collector.locate(DaemonType.Startd, slot["Machine"])["Name"].startswith("slot")
    assert {"Machine", "Scheduler"} <= set(column(collector.query(), "MyType"))
    assert column(eventually(lambda: collector.query(AdType.Submitter)), "HeldJobs") == [1]
    [negotiator] = collector.query(AdType.Negotiator, "DaemonStartTime > 0", ["Name"])
    assert dict(negotiator) == {"Name": collector.locate(DaemonType.Negotiator)["Name"]}
    with pytest.raises(htcondor.HTCondorException, match=r"no ads of AdType\.Credd"):
        collector.query(AdType.Credd)
    location = collector.locate(DaemonType.Schedd)
    assert collector.locateAll(DaemonType.Schedd) == [location]
    assert collector.locate(DaemonType.Schedd, 'no "such"') is None
    assert location["CondorVersion"] == htcondor.version()
    assert len(pickle.loads(pickle.dumps(Schedd(location))).query()) == 1


def test_absent_pool_is_an_error_with_its_cure(tmp_path, monkeypatch):
    monkeypatch.setenv("KUNTUR_POOL", str(tmp_path))
    with pytest.raises(htcondor.HTCondorLocateError, match="kuntur up"):
        Schedd()
    with pytest.raises(htcondor.HTCondorLocateError, match="not by a host"):
        Collector("cm.invalid:9618")


def test_forgotten_schedd_leaves_no_thread(schedd):
    gc.collect()
    before = set(threading.enumerate())
    for _ in range(3):
        Schedd().query()
    assert set(threading.enumerate()) <= before
