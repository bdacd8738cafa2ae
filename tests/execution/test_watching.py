"""Output can be seen while the job runs: streamed to its file, or read by `kuntur tail`."""

import errno
import os

import pytest

from kuntur_bus.connection import Delivery
from kuntur_bus.errors import RefusedError
from kuntur_pool.parcels import PARCEL_BYTES
from kuntur_proto.files import Piece, StreamOutput
from kuntur_proto.jobs import Exited, JobId
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.tail import NoSuchRun, Tail
from kuntur_startd.tailing import Tails
from tests.execution.rig import ME, SCHEDD, TRANSFER, tree, write
from tests.waiting import eventually

STREAMS = "output = out\nerror = err\n"


def until(rig, gate):
    return f"until [ -e {rig.work.with_name(gate)} ]; do sleep 0.02; done"


def open_gate(rig, gate):
    rig.work.with_name(gate).touch()


def test_streamed_output_grows_and_mends_itself_and_the_rest_waits(rig):
    write(rig.work, {"out": "from an earlier run"})
    body = f"""echo one; echo late >&2; {until(rig, "a")}; seq 100000; {until(rig, "b")}
        echo anew > /dev/stdout; {until(rig, "c")}; echo ANEW > /dev/stdout"""
    key = rig.launch(rig.script(body, f"{TRANSFER}{STREAMS}stream_output = true"))
    eventually(lambda: tree(rig.work) == {"out": "one\n"})
    (rig.work / "out").unlink()
    rig.do(rig.restart_schedd)
    open_gate(rig, "a")
    numbers = "".join(f"{n}\n" for n in range(1, 100001))
    eventually(lambda: tree(rig.work) == {"out": f"one\n{numbers}"})
    open_gate(rig, "b")
    eventually(lambda: tree(rig.work) == {"out": "anew\n"})
    open_gate(rig, "c")
    assert rig.publish(key) is None
    assert tree(rig.work) == {"out": "ANEW\n", "err": "late\n"}


def test_evicted_job_leaves_what_it_has_streamed_to_its_last_word(rig):
    body = "trap 'echo last >&2; exit' TERM; echo first; while :; do sleep 0.02; done"
    key = rig.launch(rig.script(body, f"{TRANSFER}output = log\nerror = log\nstream_error = true"))
    eventually(lambda: tree(rig.work) == {"log": "first\n"})
    rig.halt(key, grace_s=60)
    rig.ended(key)
    assert tree(rig.work) == {"log": "first\nlast\n"}


def test_stream_goes_only_to_a_regular_file_that_the_job_streams(rig):
    os.mkfifo(rig.work / "out")
    ad = rig.script("echo hello; echo why >&2", f"{TRANSFER}{STREAMS}stream_output = true")
    for name in (b"_condor_stderr", b"other"):
        with pytest.raises(RefusedError):
            rig.do(rig.files.stream_output, ad, StreamOutput("claim", 1, Piece(name, 0o644)))
    failed = rig.publish(rig.launch(ad))
    assert (failed.code, failed.subcode) == (12, errno.EEXIST)
    assert (rig.work / "err").read_text() == "why\n"


@pytest.fixture
def tail(rig):
    tails = Tails(rig.runner.window)

    def ask(start=0, user=ME, job=(1, 0), **options):
        request = Tail(SCHEDD, JobId(*job), start, **options)
        return rig.do(tails.answer, Delivery(Principal(Role.USER, user), request))

    return ask


@pytest.mark.parametrize("mode", ["", TRANSFER])
def test_owner_reads_a_running_job_and_a_follower_misses_nothing(rig, tail, mode):
    body = f"echo hello; echo why >&2; mkdir d; echo 7 > d/f; {until(rig, 'a')}; seq 100000"
    key = rig.launch(rig.script(body, mode + STREAMS))
    eventually(lambda: tail(file=b"./d/f", follow=True).data == b"7\n")
    assert (tail(-3).data, tail(stderr=True).data) == (b"lo\n", b"why\n")
    assert tail(job=(1, 1)) == tail(run=key.run + 1) == NoSuchRun()
    parts = [tail(follow=True)]
    open_gate(rig, "a")
    assert rig.ended(key).outcome == Exited(0)
    assert (tail(), rig.scratches()) == (NoSuchRun(), [])
    with pytest.raises(RefusedError, match=f"belongs to {ME}"):
        tail(user="mallory", follow=True, run=key.run)
    while not parts[-1].final:
        parts.append(tail(parts[-1].end, follow=True, run=key.run))
    assert max(len(part.data) for part in parts) == PARCEL_BYTES
    assert b"".join(part.data for part in parts).split() == [
        b"hello",
        *(b"%d" % n for n in range(1, 100001)),
    ]


def test_tail_says_why_it_shows_nothing(rig, tail):
    key = rig.launch(
        rig.script(f"mkfifo fifo; echo up; {until(rig, 'a')}", f"{TRANSFER}output = out")
    )
    eventually(lambda: tail().data)
    for options, words in [
        ({"user": "mallory"}, "who alone may read"),
        ({"stderr": True}, "throws its stderr away"),
        ({"file": b"absent"}, "No such file"),
        ({"file": b"fifo"}, "not a regular file"),
        ({"file": b"a/../../x"}, "not a file below"),
        ({"file": bytes(rig.work)}, "not a file below"),
    ]:
        with pytest.raises(RefusedError, match=words):
            tail(**options)
    rig.halt(key)
