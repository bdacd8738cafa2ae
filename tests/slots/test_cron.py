"""STARTD_CRON scripts, as real processes."""

import asyncio
from pathlib import Path

import pytest
import uvloop

from kuntur_classad import InputError, is_true
from kuntur_startd.cron import Cron
from kuntur_startd.scripts import read_scripts
from tests.slots.ads import claim, table, values
from tests.waiting import eventually


@pytest.fixture
def run(load, slots_of, program):
    """Runs a script until the slots satisfy `done`, and returns the slots."""

    def run(body, done, **knobs):
        knobs = {"EXECUTABLE": program("script", body), "PERIOD": "1h", **knobs}
        lines = "".join(f"STARTD_CRON_T_{knob} = {value}\n" for knob, value in knobs.items())
        scripts = read_scripts(load(f"STARTD_CRON_JOBLIST = T\n{lines}"))
        slots = slots_of("NUM_SLOTS = 3\nSLOT_TYPE_0_PARTITIONABLE = true")

        async def main():
            finished = asyncio.Event()

            def publish(name, sets):
                slots.publish(name, sets)
                if done(slots.ad("slot1@node")):
                    finished.set()

            cron = Cron(publish, lambda condition: is_true(condition.evaluate()), {})
            cron.configure(scripts)
            try:
                await asyncio.wait_for(finished.wait(), 60)
            finally:
                await cron.stop()

        uvloop.run(main())
        return slots

    return run


def has(name):
    return lambda ad: name in ad


def is_gone(pid_file):
    try:
        return Path(f"/proc/{pid_file.read_text().strip()}/cmdline").read_bytes() == b""
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_sets_go_to_the_slots_they_name_and_leave_a_slots_own_attributes(run):
    body = r"""printf 'V = 1\nSlotId = 1\n-one\nV = 2\nSlotMergeConstraint = DynamicSlot\n- two\n'
        printf 'V = 10\r\nCpus = 99\nRequirements = false\nLast = true'"""
    slots = run(body, has("Last"))
    assert table(slots, "SlotID V Cpus") == [(1, 1, 2), (2, 10, 2), (3, 10, 2)]
    assert slots.ad(claim(slots, slot="slot3@node").name)["V"] == 2


def test_script_gets_its_arguments_variables_and_directory(run):
    knobs = {"ARGS": "\"'a b' c\"", "ENV": "X=1;Y=2", "CWD": "/usr", "SLOTS": "1 3"}
    slots = run('echo "Saw = \\"$1|$Y|$PWD\\""', has("My_Saw"), PREFIX="My_", **knobs)
    assert table(slots, "My_Saw") == [("a b|2|/usr",), (None,), ("a b|2|/usr",)]


def test_each_run_replaces_what_the_last_said(run, tmp_path):
    body = f"if mkdir {tmp_path}/once; then echo First = 1; else echo Second = 2; fi"
    assert table(run(body, has("Second"), PERIOD=1), "First Second")[0] == (None, 2)


def test_continuous_script_publishes_as_it_goes_and_ends_with_the_startd(run, tmp_path):
    body = f"sleep 600 & echo $! > {tmp_path}/pid; echo N = 1; echo -; wait"
    assert table(run(body, has("N"), MODE="WaitForExit"), "N")[0] == (1,)
    eventually(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize(
    ("body", "good", "fault"),
    [
        ("echo Good = 1; echo oh no >&2; exit 3", 1, "exited with status 3; it said: oh no"),
        (r"printf 'what \377\nGood = 1\n'", 1, "line 1 of its output, 'what \ufffd', was skipped"),
        ("echo Good = 1; kill -9 $$", None, "died of signal 9"),
        ("echo Good = 1; echo -; echo Good = 2; trap '' TERM; sleep 600", 1, "killed after 3 s"),
        ("yes Good = 1", None, "wrote more than 64 KiB"),
        ("cat /dev/zero", None, "wrote more than 64 KiB"),
        ("yes >&2", None, "killed after 3 s"),
    ],
)
def test_fault_of_a_script_is_shown_and_does_no_harm(run, body, good, fault):
    slots = run(body, has("CronError_T"), TIMEOUT=3 if "killed" in fault else 0)
    ad = slots.ad("slot1@node")
    assert fault in ad["CronError_T"]
    assert values(ad, "Good") == (good,)


def test_missing_program_is_shown(run):
    slots = run("", has("CronError_T"), EXECUTABLE="/no/such")
    assert "No such file or directory: '/no/such'" in slots.ad("slot1@node")["CronError_T"]


def test_child_that_a_script_leaves_is_killed(run, tmp_path):
    run(f"sleep 600 & echo $! > {tmp_path}/pid; echo N = 1", has("N"), MODE="OneShot")
    eventually(lambda: is_gone(tmp_path / "pid"))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("EXECUTABLE =", "site.conf:1: error: STARTD_CRON_JOBLIST lists T, and STARTD_CRON_T_EXE"),
        ("PERIOD = soon", "site.conf:2: error: STARTD_CRON_T_PERIOD must be a time"),
        ("PERIOD = 0", "above 0"),
        ("MODE = Often", "site.conf:2: error: STARTD_CRON_T_MODE must be Periodic"),
        ('ARGS = "\'open"', "site.conf:2: error: STARTD_CRON_T_ARGS is malformed"),
    ],
)
def test_faulty_knob_is_refused(load, line, words):
    with pytest.raises(InputError, match=words):
        read_scripts(load(f"use FEATURE : StartdCronPeriodic(T, 5m, /x)\nSTARTD_CRON_T_{line}"))
