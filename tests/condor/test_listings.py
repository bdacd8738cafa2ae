"""condor_q, condor_history and condor_router_q. What is expected is what HTCondor prints."""

import json
import re
import time
from pathlib import Path

import pytest

from kuntur_classad import ClassAd, format_ads, parse_ads
from tests.pool_fixture import Pool, eventually

SAMPLES = Path(__file__).parent / "samples"
ADS = """ClusterId = 1
ProcId = 0
A = 1.5
b = "x \\"<y"
E = A + 1
L = {1, "a"}

ClusterId = 12
ProcId = 3
b = "longer"
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    """Jobs 1.0 to 1.2 have completed, 2.0 runs, 3.0 and 3.2 fit nowhere, and 4.0 is held."""
    pool = Pool(tmp_path_factory.mktemp("listings"))
    try:
        pool.up()
        (pool.work / "ads").write_text(ADS)
        pool.submit("executable = /bin/true\nmax_materialize = 1\nqueue 3")
        pool.kuntur("wait", 1)
        sleep = "executable = /bin/sleep\narguments = 900\n"
        pool.submit(f"{sleep}queue")
        pool.submit(f"{sleep}requirements = Memory > 99999999\nbatch_name = big\nqueue 3")
        pool.submit(f'{sleep}hold = true\n+RouteName = "First"\nqueue')
        pool.kuntur("rm", "3.1")
        eventually(lambda: lines(pool, "condor_q 2 -af CurrentHosts") == ["1"])
        yield pool
    finally:
        pool.close()


def lines(pool, command, *more):
    return pool.condor(*command.split(), *more).stdout.splitlines()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("-af b E Z", 'x "<y 2.5 undefined\nlonger undefined undefined\n'),
        ("1 -af:jV, b L", '1.0, "x \\"<y", { 1,"a" }\n'),
        ("1 -af:lrng E A", "\nE = A + 1\nA = 1.5\n"),
        ("1 --autoformat:t E*2 ProcId", "5.0\t0\n"),
        (
            "-af:jh b ProcId",
            ' ID      b      ProcId\n   1.0   x "<y  0     \n  12.3   longer 3     \n',
        ),
        (r"-format %d. ClusterId -f %03d ProcId -f \t%.2f A -f \n Z", "1.000\t1.50\n12.003\n"),
        ("1 -f <%s> E -f <%d> E -f <%v> Z -f <%s> Z -f <%d> b", "<A + 1><2><undefined>"),
        ("12 -f %-8V| b -f %x%% ClusterId -f %5d Z -f %e ProcId", '"longer"|c%     3.000000e+00'),
        ("12 -long", 'b = "longer"\nClusterId = 12\nProcId = 3\n\n'),
        ("-jsonl -attributes ProcId,A", '{"A": 1.5,"ProcId": 0}\n{"ProcId": 3}\n'),
        ("99 -json", ""),
    ],
)
def test_forms(pool, options, expected):
    assert pool.condor("condor_q", "-jobads", "ads", *options.split()).stdout == expected


@pytest.mark.parametrize("form", ["-xml", "-json", "-long", "-long:new"])
def test_whole_ads_read_back(pool, form):
    assert parse_ads(pool.condor("condor_q", "-jobads", "ads", form).stdout) == parse_ads(ADS)


def sample_job(id, status, arguments, **more):
    at = int(time.mktime((2026, 12, 25, 11, 36, 0, 0, 0, -1)))
    cluster, proc = map(int, id.split("."))
    ad = {"ClusterId": cluster, "ProcId": proc, "JobStatus": status, "Args": arguments}
    ad |= {"Owner": "alice", "Cmd": "/home/alice/work/work.sh", "QDate": at}
    ad |= {"EnteredCurrentStatus": at, "CompletionDate": at * (status == 4)}
    return ClassAd(ad | {"TotalSubmitProcs": {2: 3, 3: 2, 4: 1}.get(cluster, 2)} | more)


def table(text):
    return [line for line in text.splitlines() if re.match(r"OWNER|alice| ID| *\d+\.\d+ +a", line)]


def test_tables_are_those_of_the_samples(pool):
    def check(sample, command, jobs):
        (pool.work / "jobs").write_text(format_ads(jobs, "long"))
        expected = table((SAMPLES / sample).read_text())
        assert len(expected) > 3
        assert table(pool.condor(*command.split(), "jobs").stdout) == expected

    queue = [
        sample_job(f"2.{proc}", 2, "300 0", JobBatchName="long", RemoteWallClockTime=wall_s)
        for proc, wall_s in enumerate((11, 11, 10))
    ]
    queue += [sample_job(id, status, "1 0") for id, status in (("3.0", 1), ("3.1", 1), ("4.0", 5))]
    check("condor_q.txt", "condor_q -jobads", queue)
    check("condor_q-nobatch.txt", "condor_q -nobatch -jobads", queue)
    reasons = {
        "2.0": "via condor_hold (by user alice)",
        **dict.fromkeys(("3.0", "3.1"), "checking input (by user alice)"),
        "4.0": "submitted on hold at user's request",
    }
    held = [sample_job(id, 5, "", HoldReason=reason) for id, reason in reasons.items()]
    check("condor_q-hold.txt", "condor_q -hold -jobads", held)
    ended = [("1.0", 4, "4 0", 6), ("1.1", 4, "4 1", 6), ("2.2", 3, "300 0", 16)]
    ended += [(id, 3, "1 0", 0) for id in ("3.0", "3.1", "4.0")]
    ended += [("2.1", 3, "300 0", 17), ("2.0", 3, "300 0", 15)]
    history = [sample_job(*job, RemoteWallClockTime=wall_s) for *job, wall_s in ended]
    check("condor_history.txt", "condor_history -file", history)


def test_batches_count_what_has_left_the_queue(pool):
    row = next(line for line in lines(pool, "condor_q") if " big " in line)
    assert row.split()[4:] == ["1", "_", "2", "_", "3", "3.0-2"]


@pytest.mark.parametrize("options", ["-const ProcId==0", "-limit 1"])
def test_jobs_that_are_left_out_do_not_count_as_done(pool, options):
    row = next(line for line in lines(pool, f"condor_q 3 {options}") if " big " in line)
    assert row.split()[4:] == ["_", "_", "1", "3", "3.0"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("", "2.0 3.0 3.2 4.0"),
        ("4 3.2 nobody-here", "3.2 4.0"),
        ("2 3 -const JobStatus==1 -const ProcId>0", "3.2"),
        ("-hold", "4.0"),
        ("-run -const ServerTime>=ShadowBday", "2.0"),
        ("-global -idle -limit 1", "3.0"),
        ("-submitter nobody-here", ""),
    ],
)
def test_ids_and_owners_add_and_constraints_narrow(pool, options, ids):
    rows = lines(pool, f"condor_q {options} -af:j Owner")
    assert [row.split()[0] for row in rows] == ids.split()


def test_totals_count_the_selection_and_the_queue(pool):
    everything = "4 jobs; 0 completed, 0 removed, 2 idle, 1 running, 1 held, 0 suspended"
    expected = [f"Total for query: {everything} ", f"Total for all users: {everything}", ""]
    assert lines(pool, "condor_q -totals")[3:] == expected
    assert lines(pool, "condor_q -nobatch")[-3:] == expected
    assert lines(pool, "condor_q 3 -totals -af Jobs Idle AllusersJobs") == ["2 2 4"]


def test_analysis_has_htcondors_counts_and_then_the_reason(pool):
    eventually(lambda: lines(pool, "condor_q 3.0 -af LastRejMatchTime>=QDate") == ["true"])
    text = pool.condor("condor_q", "-better-analyze", "3.0").stdout
    assert "\nNo successful match recorded.\nLast failed match: " in text
    assert "[0]           0  Memory > 99999999\n" in text
    assert "Of 1 machines,\n      1 are rejected by your job's requirements\n" in text
    assert "Job 3.0 is idle" in text
    assert "004.000:  Job is held." in lines(pool, "condor_q -analyze 4")
    assert lines(pool, "condor_q -analyze:summary 3")[-1].split()[:3] == ["3.0", "2/2", "0"]


@pytest.mark.parametrize(
    ("options", "ids"),
    [
        ("", "3.1 1.2 1.1 1.0"),
        ("-forwards -match 2", "1.0 1.1"),
        ("-since 1.1", "3.1 1.2"),
        ("-since 1.1 -forwards", "1.2 3.1"),
        ("1.0 -since 1.1", ""),
        ("-since JobStatus==4", "3.1"),
        ("1 -completedsince 5", "1.2 1.1 1.0"),
        ("1 -completedsince time()", ""),
        ("1 -scanlimit 2", "1.2"),
    ],
)
def test_history_stops_where_it_is_told_to(pool, options, ids):
    rows = lines(pool, f"condor_history {options}")[1:]
    assert [row.split()[0] for row in rows] == ids.split()


def test_finished_job_has_its_slot_time(pool):
    (job,) = json.loads(pool.condor("condor_history", "1.0", "-json").stdout)
    assert job["CumulativeSlotTime"] == job["CommittedSlotTime"] == job["RemoteWallClockTime"] > 0
    assert json.loads(pool.condor("condor_history", "99", "-json").stdout) == []


def test_router_q_lists_jobs_that_have_a_route(pool):
    assert lines(pool, "condor_router_q -S")[1:] == ["      1  H First                "]
    assert lines(pool, "condor_router_q -held -af ClusterId") == ["4"]
    assert lines(pool, "condor_router_q -route Second -af ClusterId") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-name nowhere", "Error: Collector has no record of schedd/submitter"),
        ("-factory", "lacks -factory"),
        ("-run -hold", "incompatible"),
        ("-format %d%d ProcId", "needs one conversion"),
        ("-constraint a+", "-constraint"),
        ("-jobads missing", "cannot read missing"),
    ],
)
def test_mistakes_are_named(pool, options, message):
    done = pool.condor("condor_q", *options.split(), check=False)
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr


def test_empty_selection_is_not_called_an_empty_queue(pool):
    assert pool.kuntur("q", "nobody-here").stdout == "No jobs in the queue match.\n"
