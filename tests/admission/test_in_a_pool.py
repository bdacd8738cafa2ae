import json
import os
import signal

from tests.waiting import eventually

HELD = "executable = /bin/echo\noutput = out\nhold = true\nqueue 2\n"


def test_edits_as_people_type_them(pool):
    pool.submit(HELD)
    owner = pool.json("q")[0]["Owner"]
    assert pool.kuntur("edit", "1.0", "RequestMemory", 2048).stdout == "1 job edited.\n"
    pool.kuntur("edit", owner, "JobPrio", "-5", "RequestDisk=1 GB", "Args", "=", '"é x"')
    pool.kuntur("edit", "--constraint", "ProcId == 1", "+Wide=RequestCpus == 2")
    first, second = pool.json("q")
    assert (first["RequestMemory"], first["RequestDisk"], first["JobPrio"]) == (2048, 1 << 20, -5)
    assert (second["Args"], second["Wide"]) == ("é x", "/Expr(RequestCpus == 2)/")

    def events():
        lines = pool.kuntur("events", "--type", "edited", "--json").stdout.splitlines()
        return len(lines) == 3 and [json.loads(line) for line in lines]

    assert [event["subject"] for event in eventually(events)] == ["1.0", "1", "1.1"]
    assert f"RequestMemory = 2048 in 1 job, by {owner}" in pool.kuntur("events").stdout

    for words, status, said in [
        (["1", "Out", "/tmp/out"], 1, "double quotes"),
        (["1", "Out", "other.txt"], 1, "double quotes"),
        (["1", "Out", "“x”"], 1, "U+201C"),
        (["1", "RequestMemroy", "1"], 1, "--allow-near-miss"),
        (["1", "request_memory", "1GB"], 1, "only RequestMemory and RequestDisk take a unit"),
        (["7", "A", "1"], 1, "cluster 7 is not in the queue"),
        (["RequestMemory", "1"], 2, "name the jobs"),
        (["1", "RequestMemory"], 2, "has no value"),
        (["1", "A=1", "a=2"], 2, "set twice"),
        (["1.x", "A=1"], 2, "not a job id"),
        (["1"], 2, "say what to set"),
    ]:
        done = pool.kuntur("edit", *words, check=False)
        assert (done.returncode, done.stdout) == (status, "")
        assert said in done.stderr
    assert pool.json("q") == [first, second]

    eventually(lambda: pool.json("status"))
    for words, said in [
        (["1", "Requirements", "TARGET.Memroy > 1"], "'Memroy'\n  did you mean 'Memory'?"),
        (["1", "Requirements", 'Arch == "VAX"'], 'no machine in this pool meets Arch == "VAX"'),
        (["1", "JobPrio", "1"], ""),
        (["1", "Requirements=Arch != MY.Shun", 'Shun="VAX"'], ""),
        (["--constraint", "RequestMemory == 2048", "RequestMemory=900TB"], "the most that any"),
    ]:
        done = pool.kuntur("edit", *words)
        assert said in done.stderr
        assert done.stderr.count("warning:") == bool(said)


def test_a_site_s_warning_reaches_the_submitter(make_pool):
    pool = make_pool(
        "SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = RequestMemory < 200\n"
        'SUBMIT_REQUIREMENT_Small_REASON = "Think small."\n'
        "SUBMIT_REQUIREMENT_Small_IS_WARNING = yes"
    )
    words = ("submit", "-", "--append", "request_memory = $(m)", "--queue", "m in (100 300)")
    done = pool.kuntur(*words, input="executable = /bin/true\n")
    assert done.stdout == "2 job(s) submitted to cluster 1.\n"
    assert "warning: Think small.\n  job 1.1 does not meet SUBMIT_REQUIREMENT_Small" in done.stderr


def test_max_materialize_and_an_edit_survive_a_restart(pool):
    script = pool.work / "step.sh"
    script.write_text(
        f"#!/bin/sh\ncd {pool.work}\necho start $1 >> steps\n"
        "while [ ! -e go ]; do sleep 0.05; done\necho end $1 >> steps\n"
    )
    script.chmod(0o755)
    pool.submit("executable = step.sh\narguments = $(Process)\nmax_materialize = 1\nqueue 3\n")
    eventually((pool.work / "steps").exists)
    pool.kuntur("edit", "1.2", "Args", '"last"')
    os.kill(pool.pid("schedd"), signal.SIGKILL)
    assert "it waits its turn: max_materialize is 1" in pool.kuntur("q", "1.1").stdout
    (pool.work / "go").touch()
    pool.kuntur("wait", 1, "--timeout", 60)
    steps = [f"{step} {job}" for job in (0, 1, "last") for step in ("start", "end")]
    assert (pool.work / "steps").read_text().splitlines() == steps


def test_max_idle_does_not_bound_what_runs(pool):
    pool.submit("executable = /bin/sleep\narguments = 600\nmax_idle = 1\nqueue 6\n")
    eventually(lambda: [job["JobStatus"] for job in pool.json("q")] == [2, 2, 2, 2, 1, 1])
