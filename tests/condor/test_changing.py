"""Submitting jobs, acting on them and editing them, in HTCondor's words."""

import getpass
import shlex

import pytest

from kuntur_classad import parse_ads
from tests.pool_fixture import Pool
from tests.waiting import eventually

ME = getpass.getuser()
WAITS = "executable = /bin/sleep\narguments = 1$(Process)\ndeferral_time = 4000000000\n"
STUBBORN = "#!/bin/sh\ntrap '' TERM\necho >> \"$1\"\nwhile :; do sleep 1; done\n"
TWO_PROGRAMS = f'a = x\n{WAITS}queue 2\nexecutable = /bin/echo\n+A = "$(a)"\nqueue\n'
PICKY = """
SUBMIT_REQUIREMENT_NAMES = Picky
SUBMIT_REQUIREMENT_Picky = Unwanted =!= true
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    pool = Pool(tmp_path_factory.mktemp("changing"), PICKY)
    try:
        pool.up().submit(f"{WAITS}hold = true\nqueue")  # an empty queue has words of its own
        (pool.work / "two.sub").write_text(f"{WAITS}queue 2\n")
        yield pool
    finally:
        pool.close()


def run(pool, command, input=""):
    done = pool.condor(*shlex.split(command), check=False, input=input)
    return done.stdout, done.stderr, done.returncode


def submit(pool, options="", text=None):
    done = pool.condor(
        "condor_submit", "-terse", *shlex.split(options), input=text or f"{WAITS}queue 2"
    )
    return int(done.stdout.partition(".")[0])


def values(pool, id, name):
    return [ad.get(name) for ad in pool.json("q", id)]


def test_submit_prints_a_dot_for_each_job_and_the_cluster(pool):
    first = submit(pool)
    for id, command in enumerate(["two.sub", "--file two.sub", ""], first + 1):
        said = f"Submitting job(s)..\n2 job(s) submitted to cluster {id}.\n"
        assert run(pool, f"condor_submit {command}", f"{WAITS}queue 2") == (said, "", 0)
    assert run(pool, "condor_submit two.sub -ter") == (f"{id + 1}.0 - {id + 1}.1\n", "", 0)


def test_a_dash_for_the_file_makes_submit_verbose(pool):
    id = submit(pool) + 1
    out, _, _ = run(pool, "condor_submit -", f"{WAITS}queue 2")
    assert out.startswith(f'\n** Proc {id}.0:\nArgs = "10"\n')
    assert f'\n\n** Proc {id}.1:\nArgs = "11"\n' in out


def test_the_command_line_sets_appends_names_and_queues(pool):
    options = """x=5 -a +X=$(x) -a arguments=$(n) -batch-name 'a "b" \\c' -batch-id '"7"'"""
    for queue in ("-queue n in 3 4", "-append 'queue n in 3 4'"):
        jobs = pool.json("q", submit(pool, f"- {options} {queue}", WAITS))
        assert [(ad["Args"], ad["X"], ad["JobBatchName"], ad["JobBatchId"]) for ad in jobs] == [
            (n, 5, 'a "b" \\c', "7") for n in "34"
        ]


def test_the_log_has_the_jobs_when_submit_returns(pool):
    submit(pool, "log=early.log")
    assert (pool.work / "early.log").read_text().count("Job submitted") == 2


def test_another_executable_starts_another_cluster(pool):
    id = submit(pool) + 1
    said = f"{id}.0 - {id}.1\n{id + 1}.0 - {id + 1}.0\n"
    assert run(pool, "condor_submit -terse", TWO_PROGRAMS) == (said, "", 0)
    [second] = pool.json("q", id + 1)
    assert (second["Cmd"], second["Args"], second["A"]) == ("/bin/echo", "10", "x")


def test_a_refused_cluster_takes_the_earlier_ones_with_it(pool):
    id = submit(pool) + 1
    _, err, status = run(
        pool, "condor_submit -terse", TWO_PROGRAMS.replace("+A", "+Unwanted=true\n+A")
    )
    assert status == 1
    assert f"earlier clusters are removed: {id}" in err
    assert pool.json("q", id) == []


@pytest.mark.parametrize(
    ("options", "text", "error"),
    [
        ("", "executable = nosuch.sh\nqueue", "Executable file nosuch.sh does not exist\n"),
        ("-maxjobs 2", TWO_PROGRAMS, "Number of submitted jobs would exceed -maxjobs (2)\n"),
        ("-single", TWO_PROGRAMS, "Number of submitted clusters would exceed 1 "),
        ("-disable", f"{WAITS}request_cups = 8\nqueue", "<stdin>:4: 'request_cups' "),
        ("", TWO_PROGRAMS.replace("/bin/echo", "gone"), "Executable file gone does not exist\n"),
    ],
)
def test_a_refused_file_queues_nothing(pool, options, text, error):
    before = submit(pool)
    out, err, status = run(pool, f"condor_submit {options}", text)
    assert (out, status) == ("Submitting job(s)", 1)
    assert err.startswith(f"\nERROR: {error}")
    assert submit(pool) == before + 1


def test_an_unused_line_is_a_warning_that_can_be_turned_off(pool):
    warning = "WARNING: the line 'outptu = x' was unused by condor_submit. Is it a typo?\n"
    assert run(pool, "condor_submit outptu=x two.sub")[1].startswith(warning)
    assert run(pool, "condor_submit -unused outptu=x two.sub")[1:] == ("", 0)


def test_memory_in_requirements_has_htcondors_warning(pool):
    warning = "WARNING: your Requirements expression refers to TARGET.Memory. This is obsolete."
    assert run(pool, "condor_submit 'requirements=(Memory > 1)' two.sub")[1].startswith(warning)
    assert run(pool, "condor_submit 'requirements=TotalMemory > 1' two.sub")[1] == ""


def test_a_dry_run_writes_the_ads_and_needs_no_running_pool(make_pool):
    pool, text = make_pool(up=False), f"{WAITS}queue 2"
    (pool.work / "two.sub").write_text(text)
    said = "Dry-Run job(s)..\n2 job(s) dry-run to cluster 7.\n"
    assert run(pool, "condor_submit -dry-run:cluster=7 ads two.sub") == (said, "", 0)
    first, second = parse_ads((pool.work / "ads").read_text())
    assert (first["ClusterId"], dict(second.items())) == (7, {"ProcId": 1, "Args": "11"})
    out, _, _ = run(pool, "condor_submit -dry:full - two.sub")
    assert [ad["Cmd"] for ad in parse_ads(out.partition("\n\n")[2])] == ["/bin/sleep"] * 2
    assert run(pool, "condor_submit -dry-run two.sub")[2] == 1
    assert (pool.work / "two.sub").read_text() == text


def test_a_spooled_job_stays_until_its_outputs_are_fetched_and_it_is_removed(pool):
    id = submit(pool, "-spool", "executable = /bin/echo\narguments = hi\noutput = hi.out\nqueue")
    eventually(lambda: values(pool, id, "JobStatus") == [4], 90)
    assert not (pool.work / "hi.out").exists()
    assert run(pool, "condor_transfer_data -all") == ("Fetching data files...\n", "", 0)
    assert (pool.work / "hi.out").read_text() == "hi\n"
    assert run(pool, f"condor_rm {id}.0") == (f"Job {id}.0 marked for removal\n", "", 0)
    assert pool.json("q", id) == []


def test_wait_outlasts_a_spooled_job_of_which_the_log_says_nothing(pool):
    id = submit(pool, "-spool", "executable = /bin/true\nlog = far.log\nhold = true\nqueue")
    assert run(pool, "condor_wait -wait 1 far.log") == ("Time expired.\n", "", 1)
    run(pool, f"condor_release {id}")
    assert run(pool, f"condor_wait -wait 90 far.log {id}") == ("All jobs done.\n", "", 0)
    assert values(pool, id, "JobStatus") == [4]
    run(pool, f"condor_rm {id}")


def test_actions_are_worded_as_in_htcondor(pool):
    c = submit(pool)
    totals = "1 Succeeded, 0 Failed, 0 Not Found, 0 Bad Status, 1 Already Done, 0 Permission Denied"
    mine = f'(ClusterId == {c}) && (Owner == "{ME}")'
    for command, out, err, status in [
        (f"hold {c}.0", f"Job {c}.0 held\n", "", 0),
        (f"hold {c}.0", "", f"\nJob {c}.0 already held\n", 1),
        (f"release {c}.1", "", f"\nJob {c}.1 not held to be released\n", 1),
        (f"hold -totals {c}", f"{totals}\nAll jobs in cluster {c} have been held\n", "", 0),
        (f"release {c}.1 999.0", f"Job {c}.1 released\n", "Job 999.0 not found\n", 0),
        (f"vacate_job {c}.1", "", f"\nJob {c}.1 not running to be vacated\n", 1),
        (f"rm -forcex {c}.1", "", f"\nJob {c}.1 not in `X' state to be forcibly removed\n", 1),
        ("rm 999", "", "\nCouldn't find/remove all jobs in cluster 999\n", 1),
        ("rm nobody", "", '\nCouldn\'t find/remove all jobs of user "nobody"\n', 1),
        (f"rm -held {c}", f"All held jobs in cluster {c} have been marked for removal\n", "", 0),
        (
            f"rm {ME} --const 'ClusterId == {c}'",
            f"All jobs matching constraint ({mine}) have been marked for removal\n",
            "",
            0,
        ),
    ]:
        assert run(pool, f"condor_{command}") == (out, err, status)


def test_long_gives_each_jobs_result(pool):
    c = submit(pool)
    pool.condor("condor_hold", f"{c}.0")
    [ad] = parse_ads(run(pool, f"condor_hold -long {c}")[0].partition("\n\n")[0])
    assert (ad["ActionResult"], ad[f"job_{c}_0"], ad[f"job_{c}_1"]) == (1, 4, 1)


@pytest.mark.parametrize(
    "words", ["", "''", "-all 1", "-constraint ''", "-c 'false) || (true'", "-long 999", "1."]
)
def test_a_doubtful_selection_removes_nothing(pool, words):
    assert run(pool, f"condor_rm {words}")[2] == 1
    assert values(pool, 1, "JobStatus") == [5]


def test_reasons_and_subcodes_are_recorded(pool):
    c = submit(pool)
    pool.condor("condor_hold", f"{c}.0")
    pool.condor("condor_hold", "-reason", "why", "-subcode", "-7", f"{c}.1")
    by = f"(by user {ME})"
    assert values(pool, c, "HoldReason") == [f"via condor_hold {by}", f"why {by}"]
    assert values(pool, c, "HoldReasonSubCode") == [0, -7]
    pool.condor("condor_release", c)
    assert values(pool, c, "ReleaseReason") == [f"via condor_release {by}"] * 2


def test_fast_and_forcex_end_a_job_that_ignores_its_signal(pool):
    (pool.work / "stubborn").write_text(STUBBORN)
    (pool.work / "stubborn").chmod(0o755)
    starts = pool.work / "starts"
    starts.touch()
    text = f"executable = stubborn\narguments = {starts}\njob_max_vacate_time = 600\nqueue"
    id = f"{submit(pool, text=text)}.0"
    eventually(lambda: starts.read_text() == "\n", 90)
    assert run(pool, f"condor_vacate_job -fast {id}") == (f"Job {id} fast-vacated\n", "", 0)
    eventually(lambda: starts.read_text() == "\n\n", 90)
    pool.condor("condor_rm", id)
    assert run(pool, f"condor_rm {id}") == ("", f"\nJob {id} already marked for removal\n", 1)
    said = f"Job {id} removed locally (remote state unknown)\n"
    assert run(pool, f"condor_rm -forcex {id}") == (said, "", 0)
    eventually(lambda: pool.json("q", id) == [], 90)


def test_qedit_takes_each_of_its_forms(pool):
    c = submit(pool)
    (pool.work / "edits.json").write_text('[{"N": 7}]')
    for words, count, expected in [
        (f"{c}.0 N 1", 1, [1, None]),
        (f"{c} N=2", 2, [2, 2]),
        (f"{c}.1 999 N -3", 1, [2, -3]),
        (f"-jobids {c}.0,{c}.1 N 4", 2, [4, 4]),
        (f"-const 'ProcId == 1' -owner {ME} -jobids {c} N 5", 1, [4, 5]),
        (f"{ME} -const 'ClusterId == {c}' N 6", 2, [6, 6]),
        (f"{c} -edits:json edits.json", 2, [7, 7]),
    ]:
        said = f'Set attribute "N" for {count} matching jobs.\n'
        assert run(pool, f"condor_qedit {words}") == (said, "", 0)
        assert values(pool, c, "N") == expected
    assert run(pool, f"condor_qedit -dry {c} N 8")[0].startswith('Can Set attribute "N" for 2')
    assert values(pool, c, "N") == [7, 7]


def test_a_refused_edit_sets_nothing(pool):
    nothing = "ransaction failed.  No attributes were set.\n"
    immutable = f'Update of immutable attribute "Owner" is not allowed.\nT{nothing}'
    assert run(pool, "condor_qedit 1.0 N 1 Owner '\"bob\"'") == ("", immutable, 1)
    missing = f'Failed to set attribute "N" for job 999.0.\nQueue t{nothing}'
    assert run(pool, "condor_qedit 1.0 999.0 N 1") == ("", missing, 1)
    assert "did you mean RequestMemory?" in run(pool, "condor_qedit 1 N 1 RequestMemroy 1")[1]
    assert values(pool, 1, "N") == [None]


def test_prio_sets_and_adjusts(pool):
    c = submit(pool)
    for words, expected in [(f"-p -2 {c}.0", [-2, 0]), (f"+2 {c}", [0, 2]), (f"{c}.1 -5", [0, -3])]:
        assert run(pool, f"condor_prio {words}") == ("", "", 0)
        assert values(pool, c, "JobPrio") == expected
    assert run(pool, "condor_prio +1 999.0")[1] == "Couldn't retrieve current priority for 999.0.\n"
