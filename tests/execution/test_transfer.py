"""Files go to the scratch directory and back by HTCondor's rules, whole, and only where told."""

import errno
import os
import random
import stat
import zlib

import pytest

from kuntur_pool.parcels import PARCEL_BYTES
from kuntur_proto.files import FetchInputs, Piece, StageOutputs
from kuntur_proto.jobs import Evicted, Exited, Failed
from kuntur_proto.wire import Refusal
from tests.execution.rig import TRANSFER, tree, write
from tests.waiting import eventually

STREAMS = "output = out\nerror = err\n"


def job(rig, body, submit_text="", **attributes):
    return rig.script(body, TRANSFER + submit_text, **attributes)


def test_inputs_arrive_by_base_name_and_a_slash_means_the_contents(rig):
    write(rig.work, {"a/one": "1", "whole/sub/two": "2", "contents/three": "3", "left": "out"})
    (rig.work / "whole/empty").mkdir()
    (rig.work / "link").symlink_to("a/one")
    inputs = "transfer_input_files = a/one, whole, contents/, link\noutput = out"
    ended = rig.run(job(rig, "rm $0; find * -printf '%y %p\\n' | sort -k2", inputs))
    assert set((rig.work / "out").read_text().splitlines()) == {
        "f _condor_stdout",
        "f link",
        "f one",
        "f three",
        "d whole",
        "d whole/empty",
        "d whole/sub",
        "f whole/sub/two",
    }
    assert ended.outputs == ("_condor_stdout",)


def test_new_and_changed_top_level_files_come_back(rig):
    write(rig.work, {"in/same": "same", "in/changed": "old"})
    body = "printf new > changed; echo 1 > new; ln -s new link; ln -s no dangling; mkfifo fifo\n"
    rig.run(
        job(rig, body + "mkdir sub; echo 2 > sub/no; chmod 751 new", "transfer_input_files = in/")
    )
    assert {name: text for name, text in tree(rig.work).items() if not name.startswith("in")} == {
        "changed": "new",
        "link": "1\n",
        "new": "1\n",
    }
    assert stat.S_IMODE((rig.work / "new").stat().st_mode) == 0o751
    assert rig.scratches() == []


def test_listed_outputs_come_back_and_directories_merge(rig):
    write(rig.work, {"d/kept": "kept", "d/s/x": "old"})
    body = "mkdir -p a d/s d/empty c; echo 1 > a/one; echo 2 > d/s/x; echo 3 > c/three; touch no"
    rig.run(job(rig, body, "transfer_output_files = a/one, d, c/"))
    assert tree(rig.work) == {
        "one": "1\n",
        "d": None,
        "d/kept": "kept",
        "d/empty": None,
        "d/s": None,
        "d/s/x": "2\n",
        "three": "3\n",
    }


def test_remaps_say_where_outputs_go(rig):
    remaps = "a = new/dir/b; sub/c = into/; d/inner = taken; junk = /dev/null"
    text = f'transfer_output_files = a, sub/c, d, junk\ntransfer_output_remaps = "{remaps}"'
    rig.run(
        job(rig, "mkdir sub d; for f in a sub/c d/inner d/rest junk; do printf $f > $f; done", text)
    )
    files = {name: text for name, text in tree(rig.work).items() if text}
    assert files == {"new/dir/b": "a", "into/c": "sub/c", "taken": "d/inner", "d/rest": "d/rest"}
    assert not list(rig.work.rglob(".*"))


def test_names_stay_as_they_are(rig):
    names = [b"two words", b"new\nline", b"100%41", b"\xff not utf-8", "ñ".encode(), b"-rf"]
    (rig.work / "in").mkdir()
    for name in names:
        (rig.work / "in" / os.fsdecode(name)).touch()
    rig.run(job(rig, "cp in/* .", "transfer_input_files = in"))
    assert sorted(os.fsencode(path.name) for path in rig.work.iterdir()) == sorted([b"in", *names])


def test_job_with_nothing_to_move_makes_no_request(rig):
    ad = rig.ad(f"{TRANSFER}executable = /bin/true\ntransfer_executable = false")
    assert rig.run(ad).outcome == Exited(0)
    assert rig.requests == []


def test_outputs_appear_only_when_published_and_publishing_may_be_repeated(rig):
    key = rig.launch(job(rig, "echo 1 > result", STREAMS))
    rig.ended(key)
    assert [path.name[0] for path in rig.work.iterdir()] == ["."]
    for _ in range(2):
        assert rig.publish(key) is None
        assert tree(rig.work) == {"out": "", "err": "", "result": "1\n"}


def test_discard_removes_what_was_staged_anywhere(rig):
    (rig.work / "logs").mkdir()
    key = rig.launch(ad := job(rig, "echo 1 > result", "output = logs/out"))
    rig.ended(key)
    rig.do(rig.files.discard, ad, key.claim, key.run)
    assert tree(rig.work) == {"logs": None}


def test_a_rerun_removes_what_an_earlier_run_has_staged_but_not_a_later_one(rig):
    ad = job(rig, "echo 1 > result", "")
    rig.ended(rig.launch(ad))
    ad["JobRunCount"] = 2
    second = rig.launch(ad)
    outputs = rig.ended(second).outputs
    before = list(rig.work.glob(".kuntur-staging-*"))
    assert len(before) == 2
    rig.ended(rig.launch(ad))
    (later,) = set(rig.work.glob(".kuntur-staging-*")).difference(before)
    assert rig.do(rig.files.publish, ad, second.claim, second.run, outputs) is None
    assert list(rig.work.glob(".kuntur-staging-*")) == [later]
    assert (rig.work / "result").read_text() == "1\n"


def test_on_success_returns_only_the_streams_of_a_failed_job(rig):
    text = f"{STREAMS}when_to_transfer_output = ON_SUCCESS\ntransfer_output_files = result"
    assert rig.run(job(rig, "echo why >&2; exit 1", text)).outcome == Exited(1)
    assert tree(rig.work) == {"out": "", "err": "why\n"}


def test_transfer_carries_on_when_the_schedd_forgets_everything(rig):
    data = random.Random(1).randbytes(3 * PARCEL_BYTES + 5)
    (rig.work / "big").write_bytes(data)
    write(rig.work, {f"many/{n % 3}/{n}": str(n) for n in range(600)})

    def restart(delivery):
        rig.restart_schedd()

    rig.intercept = restart
    text = "transfer_input_files = big, many\ntransfer_output_files = copy, again"
    ended = rig.run(job(rig, "mv big copy; mv many again", text))
    assert (rig.work / "copy").read_bytes() == data
    assert tree(rig.work / "again") == tree(rig.work / "many")
    assert ended.usage.output_bytes == len(data) + sum(len(str(n)) for n in range(600))
    assert len(rig.requests) < 16


def test_transfer_carries_on_when_the_bus_restarts(rig, nats_only):
    rig.intercept = lambda delivery: len(rig.requests) == 1
    key = rig.launch(job(rig, "echo done", "output = out"))
    eventually(lambda: rig.requests)
    nats_only.restart()
    assert rig.publish(key) is None
    assert tree(rig.work) == {"out": "done\n"}


@pytest.mark.parametrize("kind", [FetchInputs, StageOutputs])
def test_halt_ends_a_run_whose_schedd_is_silent(rig, kind):
    rig.intercept = lambda delivery: isinstance(delivery.message, kind)
    key = rig.launch(job(rig, "true", STREAMS))
    eventually(lambda: any(isinstance(request, kind) for request in rig.requests))
    rig.halt(key, "it was removed")
    assert rig.ended(key).outcome == Evicted("it was removed")
    assert rig.scratches() == []


def test_run_that_the_schedd_refuses_is_evicted(rig):
    def refuse(delivery):
        rig.schedd.spawn(rig.schedd.bus.reply(delivery.reply_to, Refusal("the run is closed")))
        return True

    rig.intercept = refuse
    outcome = rig.run(job(rig, "true")).outcome
    assert isinstance(outcome, Evicted)
    assert "the run is closed" in outcome.reason


@pytest.mark.parametrize(
    ("name", "number", "words"),
    [
        ("absent", errno.ENOENT, "absent' on the submit machine: No such file"),
        ("fifo", errno.EINVAL, "neither a regular file nor a directory"),
        ("/dev/zero", errno.EINVAL, "'/dev/zero' on the submit machine"),
        ("loop", errno.ELOOP, "loop/again' on the submit machine: it is a link to a directory"),
    ],
)
def test_input_that_cannot_be_sent_holds_the_job(rig, name, number, words):
    os.mkfifo(rig.work / "fifo")
    (rig.work / "loop").mkdir()
    (rig.work / "loop/again").symlink_to(".")
    ended = rig.run(job(rig, "true", TransferInput=name))
    assert (ended.outcome.code, ended.outcome.subcode, ended.started) == (13, number, False)
    assert words in ended.outcome.reason


def test_input_that_changes_on_the_way_holds_the_job(rig):
    (rig.work / "big").write_bytes(bytes(2 * PARCEL_BYTES))

    def change(delivery):
        if delivery.message.start:
            (rig.work / "big").write_bytes(bytes(3 * PARCEL_BYTES))

    rig.intercept = change
    failed = rig.run(job(rig, "true", "transfer_input_files = big")).outcome
    assert "big' on the submit machine: it changed while it was being sent" in failed.reason


def test_missing_output_holds_the_job_and_the_rest_comes_back(rig):
    text = f"{STREAMS}transfer_output_files = absent, made"
    failed = rig.run(job(rig, "echo oops >&2; touch made", text)).outcome
    reason = "cannot read the output 'absent' on the execute machine: No such file or directory"
    assert failed == Failed(reason, 12, errno.ENOENT)
    assert tree(rig.work) == {"out": "", "err": "oops\n", "made": ""}


def test_directory_that_fails_halfway_does_not_appear_but_the_streams_do(rig):
    body = f"echo oops >&2; mkdir d; head -c {2 * PARCEL_BYTES} /dev/zero > d/a; mkfifo d/z"
    failed = rig.run(job(rig, body, f"{STREAMS}transfer_output_files = d")).outcome
    assert (failed.code, failed.subcode) == (12, errno.EINVAL)
    assert "'d/z' on the execute machine" in failed.reason
    assert tree(rig.work) == {"out": "", "err": "oops\n"}


def test_unwritable_destination_holds_the_job_and_stderr_comes_back(rig):
    write(rig.work, {"file": ""})
    failed = rig.run(
        job(rig, "echo oops >&2", "error = err", Out="file/out", TransferOut=True)
    ).outcome
    assert (failed.code, failed.subcode) == (12, errno.ENOTDIR)
    assert "file/out' on the submit machine" in failed.reason
    assert tree(rig.work) == {"file": "", "err": "oops\n"}


@pytest.mark.parametrize("obstacle", [os.mkdir, os.mkfifo])
def test_output_that_cannot_take_its_place_is_kept_and_fails_each_time(rig, obstacle):
    obstacle(rig.work / "result")
    key = rig.launch(job(rig, "echo dear > result; echo 1", "output = out"))
    failed = rig.publish(key)
    assert rig.publish(key) == failed
    [kept] = rig.work.glob(".*/result")
    assert (failed.code, kept.read_text()) == (12, "dear\n")
    assert str(kept) in failed.reason
    assert (rig.work / "out").read_text() == "1\n"


def test_link_at_a_destination_is_followed_only_if_the_job_names_it(rig):
    write(rig.work, {"real/named": "old", "real/unnamed": "old"})
    for name in ("named", "unnamed"):
        (rig.work / name).symlink_to(f"real/{name}")
    rig.run(job(rig, "printf new | tee unnamed", "output = named"))
    assert tree(rig.work / "real") == {"named": "new", "unnamed": "old"}
    assert (rig.work / "unnamed").read_text() == "new"


@pytest.mark.parametrize("listed", ["", "transfer_output_files = d"])
def test_names_from_a_startd_never_escape(rig, tmp_path, listed):
    ad = job(rig, "true", listed)
    names = [b"../escaped", bytes(tmp_path / "escaped"), b"d/../../../escaped", b"", b".", b"a\0b"]
    for name in [*names, b"unlisted" if listed else b"sub/escaped"]:
        request = StageOutputs("claim", 1, (Piece(name, 0o644, data=b"x", crc32=zlib.crc32(b"x")),))
        assert isinstance(rig.do(rig.files.stage_outputs, ad, request), Failed), name
    assert isinstance(rig.do(rig.files.publish, ad, "claim", 1, ["..%2Fescaped"]), Failed)
    assert not list(tmp_path.rglob("escaped"))


def test_relative_paths_are_preserved_both_ways(rig, tmp_path):
    write(rig.work, {"a/data": "a", "b/data": "b", "c/d/e": "e", "res/kept": "kept"})
    write(tmp_path, {"far/absolute": "1", "far/above": "2"})
    text = (
        "preserve_relative_paths = true\n"
        f"transfer_input_files = a/data, ./b//data, c/d/, {tmp_path}/far/absolute, ../far/above\n"
        "transfer_output_files = res/x/all, res/dir/, moved/deep/one, res/two\n"
        'transfer_output_remaps = "moved = elsewhere; res/two = second"'
    )
    body = "mkdir -p res/x res/dir moved/deep; cat a/data b/data c/d/e absolute above > res/x/all\n"
    body += "for f in res/dir/f res/x/unlisted moved/deep/one res/two; do printf $f > $f; done"
    assert rig.run(job(rig, body, text)).outcome == Exited(0)
    assert {n: text for n, text in tree(rig.work).items() if text and n[1] != "/"} == {
        "res/kept": "kept",
        "res/x/all": "abe12",
        "res/dir/f": "res/dir/f",
        "elsewhere/deep/one": "moved/deep/one",
        "second": "res/two",
    }
    assert not list(rig.work.rglob(".*"))


def test_links_that_a_job_leaves_come_back_as_files_and_lead_no_write_astray(rig, tmp_path):
    write(tmp_path, {"outside/x": "old"})
    (rig.work / "d").mkdir()
    (rig.work / "d/x").symlink_to(tmp_path / "outside/x")
    (rig.work / "d/sub").symlink_to(tmp_path / "outside")
    body = f"mkdir -p d/sub; echo new | tee d/x > d/sub/x; ln -s {tmp_path}/outside/x d/link"
    failed = rig.publish(rig.launch(job(rig, body, "transfer_output_files = d")))
    assert (failed.code, failed.subcode) == (12, errno.ENOTDIR)
    assert tree(tmp_path / "outside") == {"x": "old"}
    assert not (rig.work / "d/link").is_symlink()
