"""`kuntur config`: checking files, asking live services, and reloading them."""

import os
import signal

from tests.services.jobs import gated, open_gate, starts
from tests.waiting import eventually


def configure(pool, text):
    path = pool.directory.config_folder / "60-later.conf"
    path.write_text(text)
    return path


def live(pool, service, name):
    return pool.json("config", "get", name, "--service", service)[0]


def test_a_reload_reaches_every_service_and_running_jobs_go_on(make_pool):
    pool = make_pool("NUM_CPUS = 1")
    gated(pool, count=2)
    eventually(lambda: starts(pool))
    pids = [process["pid"] for process in pool.json("ps")]
    path = configure(pool, "More = 1\nNUM_CPUS = 1 + $(More)\n")
    assert live(pool, "startd", "NUM_CPUS")["value"] == "1"

    said = pool.kuntur("config", "reload").stdout.splitlines()
    assert [line.split()[0].rstrip(":") for line in said if line.endswith(": reloaded")] == [
        *("collector", "negotiator", "schedd", "startd")
    ]
    assert live(pool, "startd", "NUM_CPUS") == {
        "name": "NUM_CPUS",
        "value": "1 + 1",
        "raw": "1 + $(More)",
        "file": str(path),
        "line": 2,
    }
    eventually(lambda: len(starts(pool)) == 2)
    open_gate(pool)
    pool.kuntur("wait", 1, "--timeout", 60)
    assert starts(pool) == ["1.0", "1.1"]
    assert [process["pid"] for process in pool.json("ps")] == pids


def test_a_configuration_with_one_bad_line_is_refused_whole_by_everyone(pool):
    faults = {
        "START = (TARGET.RequestCpus < $(Unset))": "START",
        "JOB_TRANSFORM_NAMES = a\nJOB_TRANSFORM_a = SET Broken (1 +": "JOB_TRANSFORM_a",
        "include : missing.conf": "missing.conf",
    }
    for fault, named in faults.items():
        path = configure(pool, f"CLAIM_WORKLIFE = 7\n{fault}\n")
        refused = pool.kuntur("config", "reload", check=False)
        assert refused.returncode == 1
        assert refused.stdout.count("refused") == 4
        assert named in refused.stderr
        assert f"{path}:{2 + fault.count(chr(10))}" in refused.stderr
        assert live(pool, "schedd", "CLAIM_WORKLIFE")["value"] == "1200"
        assert pool.kuntur("config", "check", check=False).returncode == 1

    configure(pool, "CLAIM_WORKLIFE = 7\nNUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 = cpus=64\n")
    refused = pool.kuntur("config", "reload", check=False)
    assert (refused.returncode, "SLOT_TYPE_1" in refused.stderr) == (1, True)
    assert (refused.stdout.count("refused"), refused.stdout.count("left as it is")) == (1, 3)
    assert live(pool, "schedd", "CLAIM_WORKLIFE")["value"] == "1200"
    assert pool.json("q") == []
    configure(pool, "")
    assert pool.kuntur("run", "--", "echo", "alive").stdout == "alive\n"


def test_a_hangup_reloads_one_service_and_a_bad_one_is_logged(pool):
    pid = pool.pid("startd")
    configure(pool, "NUM_CPUS = 7")
    os.kill(pid, signal.SIGHUP)
    eventually(lambda: pool.json("status")[0]["Cpus"] == 7)
    assert live(pool, "schedd", "NUM_CPUS")["value"] == "4"

    configure(pool, "NUM_CPUS = 9\nSTART = &&")
    os.kill(pid, signal.SIGHUP)
    log = pool.directory.log_file("startd")
    eventually(lambda: "kept the last good configuration" in log.read_text())
    assert (pool.pid("startd"), pool.json("status")[0]["Cpus"]) == (pid, 7)


def test_a_knob_that_needs_a_restart_says_so(pool):
    configure(pool, "STARTD_NAME = renamed")
    assert "STARTD_NAME takes effect at the next start" in pool.kuntur("config", "reload").stderr
    configure(pool, "SCHEDD_NAME = renamed")
    assert pool.json("q") == []
    configure(pool, "this is no statement")
    assert pool.json("q") == []
    pool.kuntur("down")
    assert not pool.directory.is_up()


def test_check_and_get_need_no_pool(make_pool):
    pool = make_pool("Half = 2\nNUM_CPUS = 2 * $(Half)", up=False)
    path = pool.directory.config_folder / "50-test.conf"
    shown = pool.kuntur("config", "get", "num_cpus").stdout
    assert shown == f"num_cpus = 2 * 2\n  from: {path}:2\n  raw:  2 * $(Half)\n"
    assert "WANT_HOLD_SUBCODE" in pool.kuntur("config", "get", "use", "POLICY:WANT_HOLD_IF").stdout
    unknown = pool.kuntur("config", "get", "NUM_CUPS", check=False)
    assert (unknown.returncode, "NUM_CPUS" in unknown.stderr) == (1, True)

    (pool.work / "site.conf").write_text("NUM_CUPS = 4\n")
    checked = pool.kuntur("config", "check", "site.conf")
    assert "site.conf:1: warning" in checked.stderr
    assert checked.stdout == "0 errors, 1 warning.\n"


def test_every_service_has_the_user_maps_and_a_reload_renews_them(make_pool, tmp_path):
    (teams := tmp_path / "teams").write_text("* /./ art\n")
    start = 'START = userMap("teams", TARGET.Owner) =?= TARGET.Team'
    pool = make_pool(f"CLASSAD_USER_MAPFILE_Teams = {teams}\n{start}")
    pool.submit('executable = /bin/true\n+Team = "$(t)"\nqueue t in art, law')
    pool.kuntur("wait", "1.0", "--timeout", 60)
    assert pool.kuntur("eval", 'userMap("teams", "ann")').stdout == '"art"\n'

    teams.write_text("* /./ law\n* /(/ art\n")
    assert f"{teams}:2" in pool.kuntur("config", "check", check=False).stderr
    assert pool.kuntur("config", "reload", check=False).stdout.count("refused") == 4
    assert pool.json("status", "--constraint", 'userMap("teams", "ann") == "art"')
    teams.write_text("* /./ law\n")
    pool.kuntur("config", "reload")
    pool.kuntur("wait", "1.1", "--timeout", 60)
