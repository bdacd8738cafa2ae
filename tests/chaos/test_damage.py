"""A stopped pool's files are damaged: it refuses to start, and its advice works."""

import os
import shutil
import signal

import pytest

from kuntur_pool.errors import PoolError
from tests.operating.test_doctor import finding
from tests.pool_fixture import Pool
from tests.waiting import eventually

ADVICE = "'kuntur restore --force FILE'"
SAVED = ["in-snapshot", "saved"]


def submit(pool, tag, ballast=0):
    pool.submit(
        f'executable = /bin/true\nhold = true\n+Tag = "{tag}"\n+A = "{"a" * ballast}"\nqueue'
    )


def tags(pool):
    return [job["Tag"] for job in pool.json("q", "--attributes", "Tag")]


def blocks(pool, kind):
    return sorted(pool.directory.nats_folder.glob(f"jetstream/*/streams/*_{kind}_q/msgs/*.blk"))


def block_with(pool, kind, tag):
    return next((b for b in blocks(pool, kind) if tag.encode() in b.read_bytes()), None)


@pytest.fixture(scope="module")
def crashed(tmp_path_factory, nats_program):
    """After a crash, nats-server has no index of its own to tell it that something is missing."""
    pool = Pool(tmp_path_factory.mktemp("damage"), "DAEMON_LIST = SCHEDD\nSCHEDD_NAME = q\n")
    try:
        submit(pool.up(), "in-snapshot", 5_000_000)
        submit(pool, "saved")
        eventually(lambda: block_with(pool, "SNAPSHOTS", "in-snapshot"))
        pool.kuntur("backup", "backup")
        for tag in ("middle", "last"):
            submit(pool, tag)
        roster = pool.directory.roster()
        for process in (roster.supervisor, *(member.process for member in roster.members)):
            process.signal(signal.SIGKILL)
    finally:
        pool.close()
    shutil.copytree(pool.directory.path, pool.work / "crashed")
    return pool


@pytest.fixture
def pool(crashed):
    shutil.rmtree(crashed.directory.path)
    shutil.copytree(crashed.work / "crashed", crashed.directory.path)
    yield crashed
    crashed.close()


def alter(pool, kind, tag):
    block = block_with(pool, kind, tag)
    block.write_bytes(block.read_bytes().replace(tag.encode(), tag.upper().encode()))


def altered_snapshot(pool):
    alter(pool, "SNAPSHOTS", "in-snapshot")


def altered_message(pool):
    alter(pool, "QUEUE", "middle")


def truncated_file(pool):
    block = block_with(pool, "QUEUE", "last")
    os.truncate(block, block.read_bytes().rindex(b"last"))


def gap(pool):
    """Each record begins with its length."""
    block = block_with(pool, "QUEUE", "middle")
    data, start, end = block.read_bytes(), 0, 0
    while end < data.index(b"middle"):
        start, end = end, end + (int.from_bytes(data[end : end + 4], "little") & 0x7FFFFFFF)
    block.write_bytes(data[:start] + data[end:])


def lost_store(pool):
    shutil.rmtree(pool.directory.nats_folder / "jetstream")


def refusal(pool):
    with pytest.raises(PoolError, match="is damaged") as failure:
        pool.up()
    return str(failure.value)


@pytest.mark.parametrize("damage", [altered_message, gap, lost_store])
def test_damage_is_refused(pool, damage):
    damage(pool)
    assert ADVICE in refusal(pool)


@pytest.mark.parametrize("damage", [altered_snapshot, truncated_file])
def test_damage_is_refused_and_the_advice_works(pool, damage):
    damage(pool)
    assert ADVICE in refusal(pool)
    assert ADVICE in finding(pool, "down", "is damaged", "schedd")["text"]
    pool.kuntur("restore", "--force", "backup")
    assert "damaged" not in pool.kuntur("doctor", check=False).stdout
    assert tags(pool.up()) == SAVED


def test_a_short_log_is_refused_each_time_until_its_loss_is_accepted(pool):
    truncated_file(pool)
    refusal(pool)
    os.unlink(refusal(pool).partition("deleting ")[2].partition(" accepts")[0])  # noqa: PTH108
    assert tags(pool.up()) == [*SAVED, "middle"]
