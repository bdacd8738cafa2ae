"""Other people's submit files, unchanged, with programs and inputs of our own."""

import json
import shutil

import pytest

from tests.pool_fixture import ROOT
from tests.services.jobs import logged, logged_types, script

FIELD = ROOT.parent / "shared" / "field" / "submit"
pytestmark = pytest.mark.skipif(not FIELD.is_dir(), reason="the field files are not here")


def run(pool, name):
    shutil.copy(FIELD / name, pool.work)
    said = pool.kuntur("submit", name).stdout
    pool.kuntur("wait", 1, "--timeout", 90)
    return said, pool.json("history")


def test_queue_in_runs_each_item_twice(make_pool):
    said, history = run(make_pool("NUM_CPUS = 6"), "osg-school-queue-in.sub")
    assert said == "6 job(s) submitted to cluster 1.\n"
    history.sort(key=lambda job: job["ProcId"])
    assert [job["Args"] for job in history] == ["5", "5", "10", "10", "15", "15"]
    for job in history:
        assert (job["JobStatus"], job["ExitCode"]) == (4, 0)
        assert job["RemoteWallClockTime"] >= int(job["Args"])
        assert (job["MemoryProvisioned"], job["DiskProvisioned"]) == (128, 1024)


def test_wordfreq_takes_its_input_along_while_events_tell_of_it(pool):
    program = (
        "import sys, collections\nprint(collections.Counter(open(sys.argv[1]).read().split()))"
    )
    script(pool, "freq.py", program, "/usr/bin/env python3")
    (pool.work / "AAiW.txt").write_text("down down the hole\n")
    follower = pool.spawn("events", "--follow", "--json", "--since", "start")
    _, (job,) = run(pool, "osg-school-wordfreq.sub")
    assert (pool.work / "AAiW.out").read_text() == "Counter({'down': 2, 'the': 1, 'hole': 1})\n"
    assert (pool.work / "AAiW.err").read_text() == ""
    assert (job["ExitCode"], job["MemoryProvisioned"]) == (0, 1024)
    assert logged_types(pool.work / "AAiW.log") == ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]

    story = [f"kuntur.job.{verb}" for verb in ("submitted", "matched", "started", "finished")]
    seen = []
    while not {"kuntur.match.made", story[-1]} <= set(seen):
        seen.append(json.loads(follower.stdout.readline())["type"])
    assert [kind for kind in seen if kind.startswith("kuntur.job.")] == story


def test_quoted_arguments_arrive_as_two_words(pool):
    script(pool, "simple", 'echo "$# arguments, $1 and $2"; echo warned >&2')
    _, (job,) = run(pool, "osg-school-quoted-args.sub")
    assert (pool.work / "c-program.out").read_text() == "2 arguments, 60 and 64\n"
    assert (pool.work / "c-program.err").read_text() == "warned\n"
    assert job["Arguments"] == "60 64"
    assert logged(pool.work / "c-program.log")[-1]["ReturnValue"] == 0
