"""Work for an owner is done with that owner's rights and no others."""

import errno
import os
import pwd
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from kuntur_proto.jobs import Exited, HoldCode
from tests.execution.rig import ME, TRANSFER, Rig, pids_in, write

IS_ROOT = os.geteuid() == 0
OWNER = "nobody" if IS_ROOT else ME


@pytest.fixture
def rig(nats_only):
    """In a folder that other accounts can enter, unlike pytest's own."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        rig = Rig(nats_only, Path(folder))
        rig.work.chmod(0o777)
        yield rig
        rig.close()


@pytest.mark.parametrize("mode", ["", TRANSFER])
def test_job_and_its_files_are_the_owners(rig, mode):
    account = pwd.getpwnam(OWNER)
    rig.run(rig.script("id -u; id -G; stat -c %a $TMPDIR", f"{mode}output = out", Owner=OWNER))
    uid, groups, scratch_mode = (rig.work / "out").read_text().splitlines()
    assert int(uid) == (rig.work / "out").stat().st_uid == account.pw_uid
    assert "0" not in groups.split() or not IS_ROOT
    assert scratch_mode == "700"


def test_transfer_reads_nothing_that_the_owner_cannot(rig):
    write(rig.work, {"secret": "x"})
    (rig.work / "secret").chmod(0)
    failed = rig.run(rig.script("true", TRANSFER, Owner=OWNER, TransferInput="secret")).outcome
    assert (failed.code, failed.subcode) == (HoldCode.TRANSFER_INPUT_ERROR, errno.EACCES)


def test_url_is_fetched_with_the_owners_rights(rig, serve):
    write(rig.work, {"open": "x", "secret": "x"})
    (rig.work / "secret").chmod(0)

    def fetch(name, place=f"file://{rig.work}"):
        url = f"{place}/{name}"
        return rig.run(rig.script(f"test -O {name}", TRANSFER, Owner=OWNER, TransferInput=url))

    assert fetch("open").outcome == fetch("moved", f"http://{serve()}").outcome == Exited(0)
    assert fetch("secret").outcome.subcode == errno.EACCES


def test_large_input_is_cached_only_while_the_owner_may_read_it(rig):
    write(rig.work, {"big": "x" * 100_000})
    ad = rig.script("test -O big", TRANSFER, Owner=OWNER, TransferInput="big")
    ends = [rig.run(ad) for _ in range(2)]
    assert [(e.outcome, e.usage.input_bytes > 1000) for e in ends] == [
        (Exited(0), True),
        (Exited(0), False),
    ]
    (rig.work / "big").chmod(0)
    assert rig.run(ad).outcome.subcode == errno.EACCES


def test_read_only_inputs_may_share_a_name(rig):
    write(rig.work, {"a/data": "the first", "b/data": "last"})
    (rig.work / "a/data").chmod(0o444)
    text = f"{TRANSFER}transfer_input_files = a/data, b/data\noutput = out"
    rig.run(rig.script("cat data", text, Owner=OWNER))
    assert (rig.work / "out").read_text() == "last"


def test_outputs_return_though_the_initial_directory_is_read_only(rig):
    (rig.work / "logs").mkdir()
    (rig.work / "logs").chmod(0o777)
    ad = rig.script("echo 1", f"{TRANSFER}output = logs/out", Owner=OWNER)
    rig.work.chmod(0o555)
    rig.run(ad)
    assert (rig.work / "logs/out").read_text() == "1\n"


@pytest.mark.parametrize("mode", ["", TRANSFER])
def test_scratch_is_removed_whatever_modes_the_job_left(rig, mode):
    body = "cd $TMPDIR; mkdir -p a/b; touch a/b/c; setsid sleep 600 & chmod 0 a/b/c a/b a ."
    assert rig.run(rig.script(body, mode, Owner=OWNER)).outcome == Exited(0)
    assert rig.scratches() == []


@pytest.mark.skipif(IS_ROOT, reason="root may act for any account")
def test_service_without_root_acts_for_nobody_else(rig):
    failed = rig.run(rig.script("true", Owner="root")).outcome
    assert failed.code == HoldCode.CANNOT_ACCESS_ACCOUNT


@pytest.mark.skipif(not IS_ROOT, reason="only root runs the jobs of other accounts")
def test_root_finds_jobs_with_the_few_capabilities_of_a_container(rig):
    rig.launch(rig.script("echo $$ $PPID | xargs -n1 > pids; exec sleep 600", Owner=OWNER))
    pids = pids_in(rig.work / "pids", 2)
    listing = (
        "from kuntur_startd.processes import Census\n"
        "print(*(process.pid for marked in Census().by_mark.values() for process in marked))"
    )
    command = ["setpriv", "--bounding-set=-sys_ptrace", sys.executable, "-c", listing]
    assert set(pids) <= set(map(int, subprocess.check_output(command).split()))
