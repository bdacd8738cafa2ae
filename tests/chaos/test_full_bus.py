"""A full disk under the whole pool: nothing is acknowledged, and nothing is lost."""

import os
import signal

import pytest

from kuntur import SyncClient, UnavailableError
from kuntur.errors import OutcomeUnknownError
from kuntur_pool.errors import PoolError
from tests.mounts import filled, small_disk
from tests.operating.test_doctor import finding
from tests.pool_fixture import Pool
from tests.services.jobs import gated, logged_types, open_gate, starts
from tests.waiting import eventually


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    folder = tmp_path_factory.mktemp("full")
    (folder / "pool").mkdir()
    with small_disk(folder / "pool", "2g", 0o755):
        pool = Pool(folder)
        try:
            yield pool.up()
        finally:
            pool.close()


def submit(pool, tag, patience_s=60):
    """Larger than what is left of any page."""
    text = f'executable = /bin/true\nhold = true\n+Tag = "{tag}"\n+A = "{"a" * 20_000}"\nqueue'
    with SyncClient(pool.directory.path, patience_s=patience_s) as client:
        return client.submit(text=text).id


def tags(pool):
    return [job["Tag"] for job in pool.json("q") if job["Tag"] != "unsure"]


def refused(pool):
    with pytest.raises((OutcomeUnknownError, UnavailableError)) as failure:
        submit(pool, "unsure", patience_s=2)
    return str(failure.value)


def test_the_pool_says_so_and_goes_on_once_there_is_room(pool):
    submit(pool, "before")
    running = gated(pool, "log = log")
    eventually(lambda: starts(pool))
    server = pool.pid("nats")
    with filled(pool.directory.path):
        assert "no space left on device" in refused(pool)
        open_gate(pool)
        assert finding(pool, "disk", "0 MiB free")
        assert finding(pool, "store", "cannot use the stream", "schedd")
        assert "JOB_TERMINATED" not in logged_types(pool.work / "log")
    eventually(lambda: pool.pid("nats") != server)
    submit(pool, "after")
    pool.kuntur("wait", running, "--timeout", 60)
    assert tags(pool) == ["before", "after"]
    assert [job["Tag"] for job in pool.json("q")].count("unsure") <= 1
    assert starts(pool) == [f"{running}.0"]
    assert logged_types(pool.work / "log") == ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]


def test_what_dies_on_the_full_disk_comes_back_with_the_whole_queue(pool):
    submit(pool, "kept")
    before = tags(pool)
    victims = [pool.pid("nats"), pool.pid("schedd")]
    with filled(pool.directory.path):
        refused(pool)
        for pid in victims:
            os.kill(pid, signal.SIGKILL)
        assert finding(pool, "down", where="nats")
    submit(pool, "later")
    assert tags(pool) == [*before, "later"]
    assert pool.pid("schedd") not in victims


def test_a_pool_that_is_stopped_on_the_full_disk_starts_only_with_room(pool):
    submit(pool, "last")
    before = tags(pool)
    with filled(pool.directory.path):
        refused(pool)
        pool.kuntur("down", check=False)
        assert not pool.directory.is_up()
        with pytest.raises(PoolError, match="free"):
            pool.up()
    assert tags(pool.up()) == before
