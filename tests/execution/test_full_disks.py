"""A full disk holds the job with the file, the side and the cause."""

import contextlib
import errno

import pytest

from kuntur_proto.jobs import Exited
from tests.execution.rig import TRANSFER, tree
from tests.mounts import small_disk

STREAMS = f"{TRANSFER}output = out\nerror = err\n"
KIB = 1024


@pytest.fixture
def shrink():
    """Mounts 1 MiB over a folder."""
    with contextlib.ExitStack() as disks:
        yield lambda folder: disks.enter_context(small_disk(folder, "1m"))


@pytest.mark.parametrize(
    ("redirection", "name", "returned"),
    [("> big", "big", {"out": "hello\n", "err": "why\n"}), ("", "out", {"err": "why\n"})],
)
def test_full_submit_disk_leaves_no_part_of_the_output(rig, shrink, redirection, name, returned):
    shrink(rig.work)
    body = f"echo hello; echo why >&2; head -c 3000000 /dev/zero {redirection}"
    failed = rig.run(rig.script(body, STREAMS)).outcome
    assert (failed.code, failed.subcode) == (12, errno.ENOSPC)
    assert f"'{rig.work / name}' on the submit machine: No space left" in failed.reason
    assert tree(rig.work) == returned


def test_full_execute_disk_names_the_input_once_the_cache_has_given_way(rig, shrink):
    shrink(rig.execute)
    for name, size in {"cached": 150 * KIB, "fits": 900 * KIB, "huge": 2000 * KIB}.items():
        (rig.work / name).write_bytes(b"x" * size)

    def run(name):
        return rig.run(rig.script("true", f"{TRANSFER}transfer_input_files = {name}"))

    assert [run("cached").usage.input_bytes // KIB for _ in range(2)] == [150, 0]
    assert run("fits").outcome == Exited(0)
    failed = run("huge").outcome
    assert (failed.code, failed.subcode) == (13, errno.ENOSPC)
    assert "the input 'huge' on the execute machine: No space left" in failed.reason
    assert rig.scratches() == []


def test_streams_come_back_from_a_job_that_has_filled_its_scratch(rig, shrink):
    shrink(rig.execute)
    body = "echo hello; echo why >&2; head -c 3000000 /dev/zero > fill && touch result"
    failed = rig.run(rig.script(body, f"{STREAMS}transfer_output_files = result")).outcome
    assert "the output 'result' on the execute machine" in failed.reason
    assert (rig.work / "out").read_text() == "hello\n"
    assert "No space left" in (rig.work / "err").read_text()
