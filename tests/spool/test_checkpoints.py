"""Checkpoints in a whole pool, with two startds."""

import signal

from tests.execution.rig import write
from tests.services.jobs import kill, script
from tests.spool.looking import CONFIG, bundles
from tests.waiting import eventually


def second_startd(pool):
    second = pool.spawn("serve", "startd", "--name", "second")
    eventually(lambda: len(pool.json("status")) == 2)
    return second


def job(pool, cluster=1):
    (ad,) = pool.json("q", cluster)
    return ad


def test_a_job_goes_on_elsewhere_from_its_last_whole_checkpoint(make_pool):
    pool = make_pool(CONFIG + "JOB_DEFAULT_LEASE_DURATION = 600\n")
    second = second_startd(pool)
    write(pool.work, {"state/step": "0"})
    script(
        pool,
        "job",
        f"""n=$(($(cat state/step) + 1)); echo $n > state/step; echo step $n; echo $n >> stray
        until [ -e {pool.work}/go$n ]; do sleep 0.05; done
        [ $n = 2 ] && head -c 30000000 /dev/urandom > state/ballast && cksum state/ballast > sum
        [ $n = 3 ] && [ ! -e {pool.work}/go4 ] && truncate -s 5G state/zeros
        [ $n = 4 ] && cksum state/ballast | cmp - sum && ls state && exit 0
        touch sum; exit 85""",
    )
    pool.submit(
        "executable = job\ntransfer_input_files = state\ncheckpoint_exit_code = 85\n"
        "transfer_checkpoint_files = state/, sum\noutput = out\nrequest_disk = 6GB\n"
        'requirements = regexp("@second$", TARGET.Name) == (MY.NumShadowStarts =?= undefined)'
        "\nqueue"
    )
    (pool.work / "go1").touch()
    eventually(lambda: job(pool).get("CheckpointNumber") == 0)

    (pool.work / "go2").touch()
    eventually(lambda: "run-1-1" in bundles(pool))
    kill(pool, "schedd")
    eventually(lambda: job(pool)["CheckpointNumber"] == 1)
    assert job(pool)["NumJobStarts"] == 1
    eventually(lambda: bundles(pool) == {"run-1-1"})

    (pool.work / "go3").touch()
    eventually(lambda: "run-1-2" in bundles(pool))
    second.send_signal(signal.SIGKILL)
    (pool.work / "go4").touch()
    pool.spawn("serve", "startd", "--name", "second")

    pool.kuntur("wait", 1, "--timeout", 60)
    (done,) = pool.json("history")
    assert (done["NumJobStarts"], done["CheckpointNumber"]) == (2, 2)
    assert not done["LastRemoteHost"].endswith("@second")
    out = (pool.work / "out").read_text()
    assert out == "step 1\nstep 2\nstep 3\nstep 4\nballast\nstep\n"
    assert (pool.work / "stray").read_text() == "3\n4\n"
    assert (pool.work / "sum").exists(), "a restored file is an output, though it is unchanged"
    eventually(lambda: not bundles(pool))
    events = pool.kuntur("events", "--since", "start", "--type", "job.checkpointed").stdout
    assert len(events.splitlines()) == 3


def test_an_evicted_job_keeps_what_it_wrote_in_time(make_pool):
    pool = make_pool(CONFIG)
    second = second_startd(pool)
    for name, trap, setting in (
        ("evict", "echo saved > state; exit 1", "when_to_transfer_output = ON_EXIT_OR_EVICT"),
        ("code", "echo saved > state; exit 85", "checkpoint_exit_code = 85"),
        ("slow", "echo torn > state", "when_to_transfer_output = ON_EXIT_OR_EVICT"),
        ("plain", "echo saved > state; exit 85", "should_transfer_files = YES"),
    ):
        script(
            pool,
            name,
            f"""[ -e {pool.work}/{name}.ran ] && {{ touch state; cat state; exit 0; }}
            trap '{trap}' TERM; echo first; touch {pool.work}/{name}.ran
            while :; do sleep 0.05; done""",
        )
        pool.submit(
            f"executable = {name}\noutput = {name}.out\n{setting}\nrequest_disk = 1MB\n"
            'rank = regexp("@second$", TARGET.Name)\nqueue'
        )
    eventually(lambda: len(list(pool.work.glob("*.ran"))) == 4)
    assert all(ad["RemoteHost"].endswith("@second") for ad in pool.json("q"))
    second.terminate()
    pool.kuntur("wait", 1, 2, 3, 4, "--timeout", 60)
    assert {path.stem: path.read_text() for path in pool.work.glob("*.out")} == {
        "evict": "first\nsaved\n",
        "code": "first\nsaved\n",
        "slow": "",
        "plain": "",
    }
    eventually(lambda: not bundles(pool))


def test_a_checkpoint_that_cannot_be_saved_holds_the_job_and_keeps_the_one_before(make_pool):
    pool = make_pool(CONFIG + "MAX_SPOOL_PER_OWNER = 1\n")
    script(
        pool,
        "job",
        f"""[ -e state ] || {{ echo good > state; exit 85; }}
        echo from $(cat state); . {pool.work}/next""",
    )
    for_all = "executable = job\ncheckpoint_exit_code = 85\nrequest_disk = 10MB\n"
    (pool.work / "next").write_text("rm state; exit 85")
    pool.submit(f"{for_all}transfer_checkpoint_files = state\noutput = out\nqueue")
    for complaint, then in (
        ("'state' on the execute machine: No such", "head -c 2M /dev/zero > state; exit 85"),
        ("MAX_SPOOL_PER_OWNER", "exit 0"),
    ):
        assert pool.kuntur("wait", 1, check=False).returncode == 1
        held = job(pool)
        assert held["HoldReason"].startswith("the checkpoint was not saved: ")
        assert complaint in held["HoldReason"]
        assert (held["HoldReasonCode"], held["CheckpointNumber"]) == (12, 0)
        assert (pool.work / "out").read_text() == "from good\n"
        (pool.work / "out").unlink()
        eventually(lambda: bundles(pool) == {"run-1-0"})
        (pool.work / "next").write_text(then)
        pool.kuntur("release", 1)
    pool.kuntur("wait", 1)
    assert (pool.work / "out").read_text() == "from good\n"

    pool.submit(f"{for_all}transfer_checkpoint_files = a/../../x\nqueue")
    assert "must lie in the job's directory" in pool.kuntur("wait", 2, check=False).stderr

    script(pool, "in_place", "echo x >> n; cat n; [ $(wc -l < n) = 2 ] || exit 85")
    pool.submit(
        "executable = in_place\nshould_transfer_files = NO\noutput = out\n"
        "checkpoint_exit_code = 85\nqueue"
    )
    pool.kuntur("wait", 3)
    assert (pool.work / "out").read_text() == "x\nx\nx\n"
