"""docs/stories/the-wrong-route.md, in a pool. Alice has credentials, and her jobs never start."""

import asyncio
import re

import pytest

from kuntur import link
from kuntur.tools import ToolClient
from kuntur_pool import directory, nats_server
from kuntur_proto.subjects import Principal, Role
from tests.pool_fixture import ROOT
from tests.waiting import eventually

PAGE = (ROOT / "docs/stories/the-wrong-route.md").read_text()
ROUTES, WHY, TABLE, TRIAL, CURE = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


def shows(output, expected):
    pattern = ".*".join(map(re.escape, re.sub(" +", " ", expected).split("...")))
    return re.search(pattern, re.sub(" +", " ", output))


def submit_as_alice(pool, count):
    async def submit():
        async with ToolClient(pool.directory.path) as client:
            text = f"executable = /bin/true\nrequirements = false\nqueue {count}"
            await client.enqueue(client.read_submit(text))

    nats_server.enrol(pool.directory, Principal(Role.USER, "alice"))
    with pytest.MonkeyPatch.context() as patch:
        for module in (directory, link):
            patch.setattr(module, "account_name", lambda: "alice")
        asyncio.run(submit())


def copies(pool, count):
    def placed():
        ads = pool.json("q", "--schedd", "batch")
        return len(ads) == count and {ad["RoutedFromJobId"]: ad for ad in ads}

    return eventually(placed)


def test_every_route_has_its_verdict_and_jobs_can_wait_for_theirs(make_pool):
    pool = make_pool(ROUTES)
    batch = pool.spawn("serve", "schedd", "--name", "batch")
    assert any("is ready" in line for line in batch.stderr)

    submit_as_alice(pool, 3)
    first = copies(pool, 3)
    routes = [first[f"1.{proc}"]["RouteName"] for proc in range(3)]
    assert routes == ["Analysis", "Analysis", "Fallback"]
    assert shows(table := pool.kuntur("routes").stdout, TABLE), table

    # The other way onto the fallback: a copy ends, and by then its route is full.
    pool.kuntur("rm", "1.1")
    submit_as_alice(pool, 1)
    eventually(lambda: "2.0" in copies(pool, 3))
    limited = ROUTES.replace("MaxIdleJobs = 2", "MaxIdleJobs = 2\n" + CURE)
    (pool.directory.config_folder / "50-test.conf").write_text(limited)
    pool.kuntur("config", "reload")
    submit_as_alice(pool, 1)
    eventually(lambda: "waits for a route, and Analysis is full" in pool.kuntur("why", 3).stdout)
    assert [ad["NumWaitingJobs"] for ad in pool.json("routes")] == [1, 0]
    pool.kuntur("rm", "--schedd", "batch", "{ClusterId}.{ProcId}".format(**first["1.0"]))
    eventually(lambda: "3.0" in copies(pool, 3))
    (pool.directory.config_folder / "50-test.conf").write_text(ROUTES)
    pool.kuntur("config", "reload")
    assert copies(pool, 4)["1.0"]["RouteName"] == "Fallback"

    pool.kuntur("rm", "alice")
    eventually(lambda: pool.json("q") == pool.json("q", "--schedd", "batch") == [])
    why = pool.kuntur("why", "1.0").stdout
    newest, oldest = WHY.split("  Attempt 1")
    assert shows(why, newest), why
    assert shows(why, oldest), why

    cluster = pool.submit("executable = /bin/echo\narguments = far\noutput = out\nqueue\n")
    pool.kuntur("wait", cluster)
    assert (pool.work / "out").read_text() == "far\n"
    for job in (cluster, "job.sub"):
        assert shows(tried := pool.kuntur("routes", "test", job).stdout, TRIAL), tried
        assert 'RouteName = "Fallback"' in tried
    fallback = pool.json("routes", "--constraint", 'Name == "Fallback"')
    assert [(ad["NumJobs"], ad["RecentSuccesses"]) for ad in fallback] == [(0, 1)]
