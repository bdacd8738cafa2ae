"""History keeps to MAX_HISTORY_LOG, and what it drops does not mislead anyone."""

import asyncio

import kuntur
from kuntur_classad import ClassAd
from kuntur_proto.commands import Selection
from kuntur_proto.jobs import JobId
from kuntur_schedd.index import Index
from kuntur_schedd.outbox import Departure
from tests.soak.gauges import archivist, stream_states
from tests.waiting import eventually


def stored_bytes(pool):
    async def ask():
        async with archivist(pool.directory) as bus:
            return (await stream_states(bus))["history"]["bytes"]

    return asyncio.run(ask())


def index_bytes(pool):
    return sum(file.stat().st_size for file in pool.directory.state_folder.glob("*/history.db*"))


def test_an_idle_pool_obeys_a_lower_limit_and_wait_still_knows_of_a_dropped_failure(pool):
    with kuntur.SyncClient(pool.directory.path) as client:
        items = [{"executable": "/bin/false"}, {"executable": "/bin/true", "hold": True}]
        mixed = client.submit(items=items, initialdir=pool.work)
        assert client.wait(f"{mixed.id}.0").failures
        for batch in range(1, 6):
            bulk = [{"+Bulk": f'"{number}{"x" * 8000}"'} for number in range(100)]
            client.submit(executable="/bin/true", hold=True, items=bulk).remove()
            eventually(lambda batch=batch: stored_bytes(pool) > batch * 800_000)
        assert index_bytes(pool) > 4_000_000

        (pool.directory.config_folder / "60-less.conf").write_text("MAX_HISTORY_LOG = 1 Mb\n")
        pool.kuntur("config", "reload")
        eventually(lambda: len(client.history(attributes=["ProcId"])) <= 200)
        assert index_bytes(pool) < 2_000_000

        mixed.release()
        result = mixed.wait()
        assert [job.state for job in result.jobs] == ["succeeded"]
        assert not result.ok
        waited = pool.kuntur("wait", mixed.id, check=False)
        assert "1 succeeded, 1 failed" in waited.stdout
        assert (waited.returncode, "MAX_HISTORY_LOG" in waited.stderr) == (1, True)


def test_dropped_jobs_are_counted_until_the_last_of_their_cluster_goes(tmp_path):
    index, shared = Index(tmp_path / "history.db", "a stream"), ClassAd({"TotalSubmitProcs": 3})
    for number, ending in enumerate(("failed", "succeeded", "succeeded"), 1):
        index.add([(Departure(number, "ann", JobId(7, number), ending, ClassAd()), shared)])
        index.mark_stored(number, number)
        index.drop_before(number + (number == 1))
    assert len(list(index.jobs(Selection(clusters=(7,)), 9))) == 1
    assert index.count(Selection(clusters=(7,)), 9) == {"failed": 1, "succeeded": 2}
    index.drop_before(4)
    assert not index.count(Selection(clusters=(7,)), 9)
