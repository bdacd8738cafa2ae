"""A large input crosses once to a machine, and every job still gets the right copy of its own."""

import os
import random

from kuntur_proto.files import FetchInputs
from kuntur_proto.jobs import Evicted, Exited
from tests.execution.rig import TRANSFER, write
from tests.waiting import eventually

MIB = 2**20


def make(path, size=MIB, seed=0):
    path.write_bytes(random.Random(seed).randbytes(size))


def job(rig, inputs, command="true"):
    text = f"{TRANSFER}executable = /bin/sh\ntransfer_executable = false\n"
    return rig.ad(f"{text}arguments = \"-c '{command}'\"\ntransfer_input_files = {inputs}")


def crossed(rig, inputs, command="true"):
    ended = rig.run(job(rig, inputs, command))
    assert ended.outcome == Exited(0)
    return ended.usage.input_bytes


def test_jobs_that_start_together_share_one_crossing_and_spoil_only_their_own_copy(rig):
    make(rig.work / "big")
    (rig.work / "big").chmod(0o750)
    write(rig.work, {f"tree/{n % 3}/{n}": str(n % 10) * 1000 for n in range(100)} | {"small": "s"})
    (rig.work / "tree/empty").mkdir()
    check = f"test -x big && cmp big {rig.work}/big && diff -r tree {rig.work}/tree && cat small"
    ad = job(rig, "big, small, tree", f"{check} && echo x | tee -a big tree/0/0 && rm big")
    ends = [rig.ended(key) for key in [rig.launch(ad) for _ in range(6)]] + [rig.run(ad)]
    assert {ended.outcome for ended in ends} == {Exited(0)}
    assert sum(ended.usage.input_bytes for ended in ends) == MIB + 100_000 + len(ends)
    assert rig.scratches() == []


def test_change_is_noticed_even_with_the_same_size_and_time(rig):
    (rig.work / "tree").mkdir()
    make(path := rig.work / "tree/big")
    same = f"diff -r tree {rig.work}/tree"
    assert [crossed(rig, "tree", same) for _ in range(2)] == [MIB, 0]
    before = path.stat()
    make(path, seed=1)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert crossed(rig, "tree", same) == MIB
    write(rig.work, {"tree/new": "n"})
    assert crossed(rig, "tree", same) == MIB + 1


def test_input_that_is_swapped_after_its_version_was_told_is_not_kept(rig):
    for seed, name in enumerate("ab"):
        make(rig.work / name, seed=seed)

    def point_at(name):
        (rig.work / "current").unlink(missing_ok=True)
        (rig.work / "current").symlink_to(name)

    point_at("a")
    rig.intercept = lambda delivery: len(rig.requests) == 2 and point_at("b")
    crossed(rig, "current", f"cmp current {rig.work}/b")
    point_at("a")
    assert crossed(rig, "current", f"cmp current {rig.work}/a") == MIB


def test_least_recently_used_input_makes_way_and_one_too_large_displaces_none(rig):
    for name, size in {"a": 1, "b": 1, "c": 1, "d": 1, "X": 4}.items():
        make(rig.work / name, size * MIB)
    crossings = [crossed(rig, name) // MIB for name in "abcadXXacdb"]
    assert crossings == [1, 1, 1, 0, 1, 4, 4, 0, 0, 0, 1]


def test_later_input_of_the_same_name_stays_whether_it_is_cached_or_not(rig):
    write(rig.work, {"short/f": "short", "long/f": "l" * MIB})
    for _ in range(2):
        crossed(rig, "short/f, long/f", f"cmp f {rig.work}/long/f")
        crossed(rig, "long/f, short/f", f"cmp f {rig.work}/short/f")


def test_waiting_job_can_be_halted_and_takes_over_from_one_that_is(rig):
    make(rig.work / "big")
    ad = job(rig, "big", f"cmp big {rig.work}/big")

    def is_bulk(request):
        return isinstance(request, FetchInputs) and request.bulk

    rig.intercept = lambda delivery: is_bulk(delivery.message)
    fetching = rig.launch(ad)
    eventually(lambda: any(map(is_bulk, rig.requests)))
    halted, heir = rig.launch(ad), rig.launch(ad)
    eventually(lambda: {request.run for request in rig.requests} >= {halted.run, heir.run})
    rig.halt(halted)
    assert isinstance(rig.ended(halted).outcome, Evicted)
    rig.intercept = lambda delivery: False
    rig.halt(fetching)
    assert rig.ended(heir).outcome == Exited(0)
