"""`kuntur run`."""

import signal

import pytest

from tests.waiting import eventually


@pytest.mark.parametrize("transfer", ["YES", "NO"])
def test_output_and_status_are_the_commands_own(pool, tmp_path, transfer):
    (scratch := tmp_path / "scratch").mkdir()
    pool.environ["TMPDIR"] = str(scratch)
    options = ["--cpus", 2, "--set", f"should_transfer_files={transfer}"]
    script, word = 'echo "$0"; echo bad >&2; exit 7', "$(x) 'a\" --b"
    done = pool.kuntur("run", *options, "--", "sh", "-c", script, word, check=False)
    assert (done.returncode, done.stdout, done.stderr) == (7, f"{word}\n", "bad\n")
    assert pool.json("history")[0]["RequestCpus"] == 2
    assert [*pool.work.iterdir(), *scratch.iterdir()] == []


def test_signal_becomes_the_exit_status(pool):
    done = pool.kuntur("run", "--", "sh", "-c", "kill -9 $$", check=False)
    assert (done.returncode, "SIGKILL" in done.stderr) == (137, True)


def test_held_job_is_reported_and_removed(pool):
    done = pool.kuntur(
        "run",
        "--set",
        "transfer_output_files=absent",
        "--set",
        "should_transfer_files=YES",
        "true",
        check=False,
    )
    assert done.returncode == 1
    assert "is held" in done.stderr
    assert "absent" in done.stderr
    assert pool.json("q") == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupt_removes_the_job(pool, number):
    def as_in_a_terminal():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    script = "echo started; exec sleep 600"
    running = pool.spawn("run", "--", "sh", "-c", script, preexec_fn=as_in_a_terminal)
    assert running.stdout.readline() == "started\n"
    running.send_signal(number)
    assert (running.wait(), running.stderr.read()) == (128 + number, "")
    assert eventually(lambda: pool.json("history"))[0]["JobStatus"] == 3
