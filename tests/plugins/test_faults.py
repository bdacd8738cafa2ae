"""In every group, a plugin that cannot be loaded and one that raises are named and contained."""

import json

import pytest

from kuntur_classad.plugins import Group
from tests.pool_fixture import EVERY_SERVICE, Pool
from tests.services.jobs import HELD
from tests.waiting import eventually

MODULE = """
import sys
from kuntur.plugins import Diagnostic

def raises(*arguments):
    raise KeyError("a bug")

def exits(*arguments):
    sys.exit("a bug")

def check(job):
    if job.boolean("Crash"):
        raises()
    if job.boolean("Doubtful"):
        yield Diagnostic("it looks odd", severity="warning")

def junk():
    return {"a": {"Size": object()}}

class Picky:
    attributes = {"HasPicky": True}
    def __init__(self, config): pass
    takes = wrap = raises

class Clumsy(Picky):
    attributes = {}
    def takes(self, job): return job.boolean("Clumsy")

class Unfit(Picky):
    attributes = {"HasUnfit": object()}

ROLES = {"Fine": "FINE = yes"}
"""
MORE = {
    Group.FUNCTIONS: "raises = faulty:raises\nexits = faulty:exits\nstrcat = faulty:raises",
    Group.TEMPLATES: "ROLE = faulty:ROLES\nPOLICY = faulty:raises",
    Group.EXECUTORS: "exits = faulty:exits\npicky = faulty:Picky\nclumsy = faulty:Clumsy\n"
    "unfit = faulty:Unfit",
    Group.GRID_BACKENDS: "exits = faulty:exits",
    Group.GRID_SURVEYS: "exits = faulty:exits",
    Group.DETECTORS: "raises = faulty:raises\njunk = faulty:junk",
    Group.SUBMIT_CHECKS: "odd = faulty:check",
    Group.URL_TRANSFERS: "raises = faulty:raises",
}
CONFIG = """
use ROLE : Fine
use POLICY : Always_Run_Jobs
MACHINE_RESOURCE_DETECTOR_A = absent
MACHINE_RESOURCE_DETECTOR_B = raises
MACHINE_RESOURCE_DETECTOR_C = junk
"""
TRUE = "executable = /bin/true\nrequest_disk = 1MB\n"
UNLOADED = "'absent' of the package faulty cannot be loaded: SystemExit: no driver"


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    site = tmp_path_factory.mktemp("site")
    entries = "".join(f"[{group}]\nabsent = dying:x\n{MORE[group]}\n" for group in Group)
    for name, text in {
        "faulty.py": MODULE,
        "dying.py": "print('hello'); raise SystemExit('no driver')",
        "faulty-1.dist-info/METADATA": "Name: faulty\nVersion: 1\n",
        "faulty-1.dist-info/entry_points.txt": entries,
    }.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(site))
        pool = Pool(tmp_path_factory.mktemp("faults"), EVERY_SERVICE + CONFIG, in_process=False)
    try:
        pool.kuntur("up", "--detach")
        yield pool
        assert {process["restarts"] for process in pool.json("ps")} == {0}
    finally:
        pool.close()


def log_of(pool, service):
    return "".join(path.read_text() for path in pool.directory.log_folder.glob(f"{service}*.log"))


def hold_reason(pool, settings):
    cluster = pool.submit(f"{TRUE}{settings}\nqueue")
    (job,) = eventually(lambda: [j for j in pool.json("q", cluster) if j["JobStatus"] == HELD], 90)
    return job["HoldReason"]


def test_the_listing_names_what_is_broken_or_unused(pool):
    listed = json.loads(pool.kuntur("plugins", "--json").stdout)
    states = {(p["group"], p["name"], p["package"]): p["state"] for p in listed}
    assert {states[group, "absent", "faulty"] for group in Group} == {"broken"}
    assert states[Group.TEMPLATES, "POLICY", "faulty"] == "broken"
    assert states[Group.FUNCTIONS, "strcat", "faulty"] == "unused"
    assert {p["state"] for p in listed if p["package"] == "kuntur"} == {"ok"}
    assert pool.kuntur("plugins").stderr.count(UNLOADED) == len(Group)


def test_a_function_gives_error(pool):
    calls = "strcat(isError(absent()), isError(raises()), isError(raises(1)), isError(exits()))"
    done = pool.kuntur("eval", calls)
    assert "true" * 4 in done.stdout
    assert f"ClassAd function {UNLOADED}" in done.stderr
    assert done.stderr.count("'raises' of the package faulty has failed: KeyError") == 1
    cluster = pool.submit(f"{TRUE}requirements = isError(exits(TARGET.Name))\nqueue")
    pool.kuntur("wait", cluster, "--timeout", 100)
    assert "'exits' of the package faulty has failed" in log_of(pool, "negotiator")


def test_other_templates_stay_and_a_missing_one_names_the_plugin(pool):
    assert "yes" in pool.kuntur("config", "get", "FINE").stdout
    (pool.work / "a.conf").write_text("use ABSENT : Thing\n")
    done = pool.kuntur("config", "check", "a.conf", check=False)
    assert (done.returncode, UNLOADED in done.stdout + done.stderr) == (1, True)


def test_an_executor_is_left_out_or_holds_its_own_job(pool):
    reason = hold_reason(pool, "+Clumsy = true")
    assert "the executor 'clumsy' of the package faulty has failed: KeyError" in reason
    pool.kuntur("run", "--", "true")
    slot = pool.json("status")[0]
    assert (slot["HasPicky"], "HasUnfit" in slot) == (True, False)
    log = log_of(pool, "startd")
    assert f"executor {UNLOADED}" in log
    for name in ("exits", "unfit", "picky"):
        assert log.count(f"executor '{name}' of the package faulty has failed") == 1


def test_a_detector_offers_nothing(pool):
    log = log_of(pool, "startd")
    assert f"no A are offered, since the resource detector {UNLOADED}" in log
    assert "no B are offered, since the resource detector 'raises'" in log
    assert "no C are offered, since the resource detector 'junk'" in log


def test_a_back_end_holds_its_own_job_and_a_survey_fails_its_command(pool):
    assert UNLOADED in hold_reason(pool, "universe = grid\ngrid_resource = absent x")
    assert "'exits' has failed" in hold_reason(pool, "universe = grid\ngrid_resource = exits x")
    for kind in ("absent", "exits"):
        done = pool.kuntur("site", "advertise", kind, "x", "--name", "far", check=False)
        assert done.returncode == 1
        assert f"the grid survey '{kind}' of the package faulty" in done.stderr


def test_a_url_transfer_holds_its_own_job(pool):
    inputs = "should_transfer_files = YES\ntransfer_input_files = {}://nowhere/file"
    assert UNLOADED in hold_reason(pool, inputs.format("absent"))
    assert "the raises plugin has failed: KeyError" in hold_reason(pool, inputs.format("raises"))


def test_a_check_that_raises_refuses_only_that_submission(pool):
    refused = pool.kuntur("submit", "-", input=f"{TRUE}+Crash = true\nqueue", check=False)
    assert refused.returncode == 1
    assert "the submit check 'odd' of the package faulty has failed: KeyError" in refused.stderr
    warned = pool.kuntur("submit", "-", input=f"{TRUE}+Doubtful = true\nqueue 2").stderr
    assert (warned.count("it looks odd"), f"submit check {UNLOADED}" in warned) == (1, True)
