"""What a job is found to use, and how it is suspended and asked to leave, however it is tracked."""

import os
import signal
import sys
import time
from pathlib import Path

import pytest

from kuntur_classad import ClassAd
from kuntur_pool.trees import remove_tree, tree_bytes
from kuntur_proto.jobs import Exited, JobStatus
from kuntur_startd.deputy.metering import DiskGauge
from kuntur_startd.program import kill_signal
from tests.execution.rig import is_alive, pids_in, stands_still
from tests.waiting import eventually

MIB = 1 << 20
FORKS = """
import os, time
shared = b"x" * (60 << 20)
for _ in range(3):
    if not os.fork():
        os.setsid()
        own = b"y" * (20 << 20)
        while time.process_time() < 0.1: pass
        break
print(os.getpid(), file=open("pids", "a"), flush=True)
time.sleep(600)
"""


def test_whole_tree_is_measured_while_it_runs_and_shared_pages_count_once(either_rig):
    rig = either_rig
    (rig.work / "forks.py").write_text(FORKS)
    body = f"mkdir $TMPDIR/a; head -c 3000000 /dev/zero > $TMPDIR/a/b; {sys.executable} forks.py"
    key = rig.launch(rig.script(body))
    pids_in(rig.work / "pids", 4)
    seen = len(rig.reports[key])
    eventually(lambda: len(rig.reports[key]) > seen + 1)
    usage = rig.usage(key)
    assert 120 * 1024 < usage.memory_kib < 160 * 1024
    assert usage.user_cpu_s + usage.system_cpu_s >= 0.25
    assert 2930 <= usage.disk_kib < 2950


def test_suspension_stops_daemons_too_and_a_halt_ends_it(either_rig):
    rig = either_rig
    ticking = "echo $$ >> pids; while :; do echo >> ticks; sleep 0.01; done"
    body = f"(setsid sh -c '{ticking}' &); trap 'echo bye > said; exit' USR1; {ticking}"
    key = rig.launch(rig.script(body, "kill_sig = SIGUSR1"))
    pids, ticks = pids_in(rig.work / "pids", 2), rig.work / "ticks"
    for suspended in (True, False, True):
        rig.suspend(key, suspended)
        eventually(lambda suspended=suspended: stands_still(ticks) == suspended)
    rig.halt(key, grace_s=600)
    rig.ended(key)
    assert (rig.work / "said").read_text() == "bye\n"
    assert not any(map(is_alive, pids))


def test_suspension_that_comes_before_the_start_is_not_lost(rig):
    key = rig.launch(rig.script("while :; do echo >> ticks; sleep 0.01; done"))
    rig.suspend(key, True)
    eventually(lambda: rig.started(key) and stands_still(rig.work / "ticks"))
    rig.suspend(key, False)
    eventually(lambda: not stands_still(rig.work / "ticks"))


@pytest.mark.parametrize(
    ("attributes", "status", "number"),
    [
        ({}, JobStatus.IDLE, signal.SIGTERM),
        ({"KillSig": "sigint", "HoldKillSig": 1}, JobStatus.REMOVED, signal.SIGINT),
        ({"KillSig": "SIGINT", "HoldKillSig": 1}, JobStatus.HELD, signal.SIGHUP),
        ({"RemoveKillSig": "SIGUSR2"}, JobStatus.REMOVED, signal.SIGUSR2),
        ({"RemoveKillSig": "SIGUSR2"}, JobStatus.IDLE, signal.SIGTERM),
        ({"KillSig": 999, "HoldKillSig": "SIGNONE"}, JobStatus.HELD, signal.SIGTERM),
    ],
)
def test_kill_signal_depends_on_what_becomes_of_the_job(attributes, status, number):
    assert kill_signal(ClassAd(attributes), status) == number


def test_cgroup_tells_whose_a_hidden_daemon_is_and_counts_its_cpu(cgroup_rig):
    rig = cgroup_rig
    other = rig.launch(rig.script("echo $$ > other; exec sleep 600"))
    pids_in(rig.work / "other")
    burn = "import os, time\nwhile time.process_time() < 0.3: pass\nprint(os.getpid(), flush=True)"
    daemon = f"(setsid env -i {sys.executable} -c '{burn}; time.sleep(600)' > pids &)"
    ended = rig.run(rig.script(f"{daemon}\nuntil [ -s pids ]; do sleep 0.05; done"))
    assert ended.outcome == Exited(0)
    assert not is_alive(*pids_in(rig.work / "pids"))
    assert ended.usage.user_cpu_s + ended.usage.system_cpu_s >= 0.29

    [group] = rig.cgroups()
    assert len([path for path in group.iterdir() if path.is_dir()]) == 2  # the deputy and `other`
    rig.do(rig.runner.stop)
    assert rig.ended(other)
    assert rig.cgroups() == []


def test_hard_links_count_once_and_symbolic_ones_not_at_all(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    (tmp_path / "outside").write_bytes(bytes(9000))
    (scratch / "file").write_bytes(b"x" * 5000)
    os.link(scratch / "file", scratch / "again")
    (scratch / "up").symlink_to(tmp_path)
    assert tree_bytes(bytes(scratch)) == 5000


def test_quick_measurement_trusts_only_small_files_in_unchanged_crowds(tmp_path):
    for number in range(200):
        (tmp_path / str(number)).write_bytes(b"x")
    (tmp_path / "large").write_bytes(b"x" * 2 * MIB)
    assert tree_bytes(bytes(tmp_path), crowds := {}) == 200 + 2 * MIB
    (tmp_path / "0").write_bytes(b"grown")
    (tmp_path / "large").write_bytes(b"x" * 3 * MIB)
    assert tree_bytes(bytes(tmp_path), crowds) == 200 + 3 * MIB
    time.sleep(0.02)  # a directory's time moves in ticks
    (tmp_path / "new").touch()
    assert tree_bytes(bytes(tmp_path), crowds) == 204 + 3 * MIB


def test_slow_scratch_is_measured_seldom_unless_it_may_have_passed_a_limit():
    gauge = DiskGauge((100 * 1024,))
    gauge.record(90 * MIB, began=0, now=3)
    gauge.add_growth(9 * MIB)
    assert [gauge.is_due(now) for now in (4, 149, 150)] == [False, False, True]
    gauge.add_growth(2 * MIB)
    assert gauge.is_due(4)


def test_growth_that_is_the_work_of_others_is_heeded_ever_less():
    gauge = DiskGauge((100 * 1024,))
    gauge.add_growth(900 * MIB)
    walks = []
    for now in range(3000):
        if gauge.is_due(now) and (not walks or now >= walks[-1] + 3):
            walks.append(now)
            gauge.record(90 * MIB, began=now, now=now + 3)
    assert walks[:5] == [0, 6, 15, 30, 57]
    assert walks[-1] - walks[-2] == walks[-2] - walks[-3] == 150


def test_files_below_the_longest_path_are_measured(tmp_path, monkeypatch):
    (top := tmp_path / "scratch").mkdir()
    monkeypatch.chdir(top)
    for _ in range(50):
        Path("d" * 200).mkdir()
        os.chdir("d" * 200)
    Path("big").write_bytes(b"x" * 100_000)
    assert tree_bytes(bytes(top)) == remove_tree(bytes(top)) == 100_000
