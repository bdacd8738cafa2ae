"""The benchmarks run, their checks can fail, and their sums are right. No speed is asserted."""

import shutil
from xml.etree import ElementTree

import pytest

from kuntur_classad import ClassAd, Expr
from tests.benchmarks import checks, inputs, page, rows, scale
from tests.benchmarks.checks import NotDoneError
from tests.benchmarks.rows import HTCONDOR, HYPERQUEUE, KUNTUR, ROWS
from tests.benchmarks.runs import measure
from tests.benchmarks.systems.kuntur import Kuntur

TINY = 0.001
QUEUE_ROWS = ["submit", "queued-memory", "list", "restart"]


class Sloppy(Kuntur):
    """It lists too few jobs."""

    LIST = (*Kuntur.LIST, "--limit", "99")


def test_work_that_is_not_done_fails_its_row_and_no_other():
    found = {row["name"]: row for row in measure(QUEUE_ROWS, [Sloppy], 1, TINY)}
    listing = found.pop("list")
    assert listing["failures"] == {KUNTUR: "listed jobs: 1 missing, such as ('1', '99', '5')"}
    assert listing["figures"] == {}
    assert [(list(row["figures"]), row["failures"]) for row in found.values()] == [
        ([KUNTUR], {})
    ] * 3


def test_simulated_machines_are_listed_found_and_matched():
    found = list(measure(["ingest", "query", "match"], [Kuntur], 1, TINY))
    assert [(list(row["figures"]), row["failures"]) for row in found] == [([KUNTUR], {})] * 3


def test_simulated_machines_are_filled_by_two_schedds(tmp_path):
    figures = scale.run(tmp_path, machines=5, hold_s=1, twice=True)
    assert {"schedd", "second schedd", "second collector", "nats"} <= figures.keys()


def test_a_system_that_does_not_start_fails_its_rows_and_the_next_trial_runs():
    class Absent(Kuntur):
        def start(self):
            self.run("false")

    found = list(measure(["latency", "route"], [Absent], 3, TINY))
    assert [row["failures"] for row in found] == [{KUNTUR: "('false',) exited with 1: "}] * 2


def user_log(*procs, status=0):
    return "".join(
        f"000 (001.{proc:03}.000) Job submitted\n...\n001 (001.{proc:03}.000) Job executing\n...\n"
        f"005 (001.{proc:03}.000) Job terminated.\n"
        f"\t(1) Normal termination (return value {status})\n"
        for proc in procs
    )


def test_each_job_must_have_succeeded_once():
    checks.succeeded(user_log(1, 0), 2)
    for text, why in {
        user_log(0): "1 missing",
        user_log(0, 1, 1): "1 too many",
        user_log(0) + user_log(1, status=3): "1 of 2 jobs have exited with 0",
    }.items():
        with pytest.raises(NotDoneError, match=why):
            checks.succeeded(text, 2)


def test_each_job_must_match_its_slot_and_fit_beside_the_others():
    slots = inputs.slots(2)
    first, second = slots
    asks = {"RequestCpus": slots[first]["Cpus"], "RequestMemory": 1, "RequestDisk": 1}
    asks["Requirements"] = Expr(f'TARGET.Name == "{first}"')
    jobs = [ClassAd(asks | {"ProcId": proc}) for proc in range(2)]
    checks.matched({0: first}, jobs[:1], slots)
    for why, placed in {
        "1 missing": {0: first},
        "job 1 does not match": {0: first, 1: second},
        "lacks Cpus": {0: first, 1: first},
    }.items():
        with pytest.raises(NotDoneError, match=why):
            checks.matched(placed, jobs, slots)
    choosy = ClassAd({**jobs[0], "RequestCpus": 1, "Requirements": True})
    choosy["Rank"] = Expr(f'TARGET.Name == "{second}"')
    checks.matched({0: second}, [choosy], slots)
    with pytest.raises(NotDoneError, match=f"job 0 prefers {second}"):
        checks.matched({0: first}, [choosy], slots)


def test_each_source_must_have_one_copy_that_the_route_has_made():
    source = ClassAd({"ClusterId": 1, "ProcId": 0})
    bare = ClassAd({"ClusterId": 2, "ProcId": 0, "RoutedFromJobId": "1.0"})
    copy = ClassAd({**bare, "Place": "near"})
    checks.routed([source, copy], 1, "Place")
    for why, copies in {"1 missing": [], "1 too many": [copy, copy], "lack Place": [bare]}.items():
        with pytest.raises(NotDoneError, match=why):
            checks.routed([source, *copies], 1, "Place")


@pytest.mark.parametrize(
    ("name", "runs", "met"),
    [
        ("throughput", {KUNTUR: [1, 400, 500], HTCONDOR: [40], HYPERQUEUE: [300]}, True),
        ("throughput", {KUNTUR: [400], HTCONDOR: [40], HYPERQUEUE: [401]}, False),
        ("throughput", {KUNTUR: [400], HTCONDOR: [40]}, None),
        ("list", {KUNTUR: [1], HTCONDOR: [3]}, True),
        ("list", {KUNTUR: [3], HTCONDOR: [1]}, False),
        ("queued-memory", {KUNTUR: [-1], HTCONDOR: [4]}, None),
        ("q", {KUNTUR: [140], rows.IMPORT: [200], rows.BARE_IMPORT: [100]}, True),
        ("q", {KUNTUR: [160], rows.IMPORT: [200], rows.BARE_IMPORT: [100]}, False),
        ("idle-cpu", {KUNTUR: [0.5], HTCONDOR: [0.1]}, True),
        ("idle-cpu", {KUNTUR: [1.5]}, False),
    ],
)
def test_a_row_is_met_only_if_all_its_targets_are(name, runs, met):
    assert rows.summary(ROWS[name], runs, {}, 1)["met"] is met


def test_the_page_gets_a_table_and_a_chart_in_place_of_the_last(tmp_path):
    runs = {KUNTUR: [400, 390, 1234], HTCONDOR: [32], HYPERQUEUE: [500]}
    finished = [
        rows.summary(ROWS["throughput"], runs, {}, 1),
        rows.summary(ROWS["list"], {KUNTUR: [1], HTCONDOR: [3]}, {KUNTUR: "too few"}, 1),
        rows.summary(ROWS["idle-memory"], {KUNTUR: [90], HTCONDOR: [30]}, {}, 1),
    ]
    file = shutil.copy(page.PAGE, tmp_path / "performance.md")
    for _ in range(2):
        page.write(finished, file)
    text = file.read_text()
    assert text.count("| 400 jobs/s (390 to 1,230) | 32 jobs/s | 12.5x better | 10x: met |") == 1
    assert "| HyperQueue | 500 jobs/s | 1.25x worse | 1x: missed |" in text
    assert "| failed | 3 s |  |  |" in text
    assert [name for name in ROWS if f"`{name}`" not in text.partition("## Method")[2]] == []
    words = set(ElementTree.parse(tmp_path / "performance.svg").getroot().itertext())
    assert {"12.5x", "3x worse", "an idle pool's memory"} <= words
    assert ROWS["list"].title not in words
