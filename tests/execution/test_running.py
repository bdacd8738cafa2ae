"""What a job's process is given, how it ends, and what it is found to have used."""

import errno
import json
import os
import signal
import sys

import pytest

from kuntur_classad import parse_ads
from kuntur_proto.jobs import Exited, HoldCode
from tests.execution.rig import TRANSFER, tree, write
from tests.waiting import eventually

either_way = pytest.mark.parametrize("mode", ["", TRANSFER], ids=["in place", "transferred"])


@pytest.mark.parametrize(
    ("body", "outcome"),
    [
        ("true", Exited(0)),
        ("exit 127", Exited(127)),
        ("kill -TERM $$", Exited(signal=signal.SIGTERM)),
        ("kill -PIPE $$", Exited(signal=signal.SIGPIPE)),
    ],
)
def test_exit_code_or_signal_is_reported(rig, body, outcome):
    ended = rig.run(rig.script(body))
    assert (ended.outcome, ended.started) == (outcome, True)
    assert rig.scratches() == []


@either_way
def test_streams_and_arguments_reach_the_job(rig, mode):
    write(rig.work, {"in": "from stdin\n", "out": "an earlier, longer text\n" * 9})
    streams = "input = in\noutput = out\nerror = err\narguments = \"'two words' $HOME é\"\n"
    rig.run(rig.script('cat; printf "[%s]" "$@" >&2', mode + streams))
    assert tree(rig.work) == {
        "in": "from stdin\n",
        "out": "from stdin\n",
        "err": "[two words][$HOME][é]",
    }


@either_way
def test_output_and_error_may_be_one_file(rig, mode):
    rig.run(rig.script("echo 1; echo 2 >&2; echo 3", f"{mode}output = all\nerror = ./all"))
    assert tree(rig.work) == {"all": "1\n2\n3\n"}


@either_way
def test_environment_is_the_jobs_own_and_the_slots(rig, mode, monkeypatch):
    monkeypatch.setenv("SECRET_OF_THE_STARTD", "x")
    report = (
        "#!/usr/bin/env python3\nimport json, os\n"
        "ads = [open(os.environ[f'_CONDOR_{n}_AD']).read() for n in ('JOB', 'MACHINE')]\n"
        "print(json.dumps([dict(os.environ), os.getcwd(), ads, os.listdir('/proc/self/fd')]))"
    )
    write(rig.work, {"report.py": report})
    (rig.work / "report.py").chmod(0o644 if mode else 0o755)
    text = "executable = report.py\noutput = out\nenvironment = \"A='b c' MKL_NUM_THREADS=7\""
    assert rig.run(rig.ad(mode + text)).outcome == Exited(0)

    variables, cwd, ads, descriptors = json.loads((rig.work / "out").read_text())
    scratch = variables["_CONDOR_SCRATCH_DIR"]
    assert scratch == variables["TMPDIR"]
    assert scratch.startswith(str(rig.execute))
    assert len(scratch) - len(str(rig.execute)) == 11  # or no socket fits into TMPDIR
    assert cwd == variables["_CONDOR_JOB_IWD"] == (scratch if mode else str(rig.work))
    expected = {
        "A": "b c",
        "MKL_NUM_THREADS": "7",
        "OMP_NUM_THREADS": "3",
        "_CONDOR_SLOT": "slot1_2",
    }
    assert variables.items() >= expected.items()
    assert "SECRET_OF_THE_STARTD" not in variables
    job, machine = (parse_ads(text, "long")[0] for text in ads)
    assert (job["Out"], machine["Memory"]) == ("out", 256)
    assert sorted(descriptors) == ["0", "1", "2", "3"]


@either_way
@pytest.mark.parametrize(
    ("text", "number", "cause"),
    [
        ("#!/no/such/shell -e\n", errno.ENOENT, "its interpreter '/no/such/shell' does not exist"),
        ("#!/bin/sh\r\ntrue\r\n", errno.ENOENT, "CRLF"),
        ("#!/usr/bin/env sh\r\ntrue\r\n", errno.ENOENT, "CRLF"),
        ("echo hello\n", errno.ENOEXEC, "#!/bin/sh"),
    ],
)
def test_script_that_cannot_start_is_held_with_the_cause(rig, mode, text, number, cause):
    ad = rig.script("", mode)
    (program := rig.work / "broken.sh").write_bytes(text.encode())
    program.chmod(0o755)
    ad["Cmd"] = str(program)
    failed = rig.run(ad).outcome
    assert (failed.code, failed.subcode) == (HoldCode.CANNOT_CREATE_PROCESS, number)
    assert "broken.sh' on the execute machine" in failed.reason
    assert cause in failed.reason


@pytest.mark.parametrize(
    ("attributes", "code", "number", "named"),
    [
        ({"Cmd": "/no/such"}, 6, errno.ENOENT, "'/no/such'"),
        ({"Cmd": "plain"}, 6, errno.EACCES, "chmod +x"),
        ({"Cmd": "fifo"}, 6, errno.EACCES, "fifo'"),
        ({"Cmd": "a\0b"}, 6, errno.EINVAL, "NUL"),
        ({"Arguments": "a\0b"}, 6, errno.EINVAL, "NUL"),
        ({"Arguments": "'open"}, 6, errno.EINVAL, "never closed"),
        ({"Out": "no/out"}, 7, errno.ENOENT, "no/out'"),
        ({"Err": "fifo"}, 7, errno.ENXIO, "fifo'"),
        ({"In": "absent"}, 8, errno.ENOENT, "absent'"),
        ({"In": "."}, 8, errno.EISDIR, "Is a directory"),
        ({"Iwd": "/no/such"}, 14, errno.ENOENT, "'/no/such'"),
        ({"Owner": "no such user"}, 23, 0, "'no such user'"),
    ],
)
def test_job_that_cannot_start_in_place_is_held(rig, attributes, code, number, named):
    write(rig.work, {"plain": "#!/bin/sh\n"})
    os.mkfifo(rig.work / "fifo")
    ended = rig.run(rig.script("true", **attributes))
    assert (ended.outcome.code, ended.outcome.subcode, ended.started) == (code, number, False)
    assert named in ended.outcome.reason
    assert rig.scratches() == []


def test_standard_streams_of_the_deputy_cannot_be_named(rig, capfd):
    ad = rig.script("cat; echo stray >&2", In="/dev/stdin", Out="/dev/stdout", Err="/dev/stderr")
    assert rig.run(ad).outcome == Exited(0)
    assert "stray" not in capfd.readouterr().err


def test_usage_of_a_job_is_its_own(rig):
    hog = "b = b'x' * (100 << 20)\nimport time\nwhile time.process_time() < 0.3: pass"
    body = f'head -c 3000000 /dev/urandom > $TMPDIR/big; {sys.executable} -c "{hog}"'
    usage = rig.run(rig.script(body)).usage
    assert 100 * 1024 < usage.memory_kib < 150 * 1024
    assert 0.29 <= usage.user_cpu_s + usage.system_cpu_s <= usage.wall_s * os.cpu_count()
    assert 2930 <= usage.disk_kib < 2950


def test_small_job_is_not_charged_with_the_deputys_memory(rig):
    key = rig.launch(rig.script("exec sleep 600"))
    eventually(lambda: any(report.usage.memory_kib for report in rig.started(key)))
    rig.halt(key)
    assert 0 < rig.ended(key).usage.memory_kib < 8 * 1024


def test_cpu_time_of_an_orphan_counts(rig):
    burn = "import time\nwhile time.process_time() < 0.3: pass"
    body = f'({sys.executable} -c "{burn}" &) | cat; sleep 0.1'
    usage = rig.run(rig.script(body)).usage
    assert usage.user_cpu_s + usage.system_cpu_s >= 0.29
