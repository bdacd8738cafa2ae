"""Commands and the client while the pool's processes come and go."""

import asyncio
import json
import os
import signal

import pytest

from kuntur import Client, OutcomeUnknownError
from kuntur.tools import ToolClient

UNTIL_GO = """\
executable = /bin/sh
arguments = "-c 'until [ -e {} ]; do sleep 0.1; done'"
queue
"""


def test_wait_and_events_outlast_restarts(pool):
    cluster = pool.submit(UNTIL_GO.format(pool.work / "go"))
    waiting = pool.spawn("wait", cluster)
    following = pool.spawn("events", "--follow", "--since", "start", "--job", cluster, "--json")
    assert "0/1 done" in waiting.stdout.readline()
    seen = [json.loads(following.stdout.readline()) for _ in range(3)]
    for service in ("schedd", "collector", "nats"):
        os.kill(pool.pid(service), signal.SIGKILL)
    later = pool.submit("executable = /bin/true\nhold = true\nqueue\n")
    (pool.work / "go").touch()
    assert waiting.wait() == 0
    seen.append(json.loads(following.stdout.readline()))
    assert [e["type"].split(".")[2] for e in seen] == [
        "submitted",
        "matched",
        "started",
        "finished",
    ]
    assert [job["ClusterId"] for job in pool.json("q")] == [later]


def test_wait_and_events_end_when_the_pool_is_stopped(pool):
    cluster = pool.submit("executable = /bin/true\nrequirements = false\nqueue\n")
    commands = [pool.spawn("wait", cluster), pool.spawn("events", "-f", "--since", "start")]
    assert all(command.stdout.readline() for command in commands)
    pool.kuntur("down")
    for command in commands:
        assert command.wait() == 1
        assert "has been stopped" in command.stderr.read()


def test_unanswered_change_is_reported_as_unknown(pool):
    cluster = pool.submit("executable = /bin/true\nhold = true\nqueue\n")

    async def remove():
        async with Client(pool.directory.path, patience_s=0) as client:
            await client.act("remove", [cluster])

    schedd = pool.pid("schedd")
    os.kill(schedd, signal.SIGSTOP)
    try:
        with pytest.raises(OutcomeUnknownError, match="kuntur q"):
            asyncio.run(remove())
    finally:
        os.kill(schedd, signal.SIGCONT)


def test_submission_starts_again_when_its_reservation_is_lost(pool):
    async def submit():
        async with ToolClient(pool.directory.path) as client:
            file = client.read_submit(
                "executable = /bin/true\n+Seen = $(Cluster)\nhold = true\nqueue"
            )
            jobs, clusters = file.jobs, []

            def jobs_after_a_crash(cluster):
                if not clusters:
                    os.kill(pool.pid("schedd"), signal.SIGKILL)
                clusters.append(cluster)
                return jobs(cluster)

            file.jobs = jobs_after_a_crash
            return await client.enqueue(file), clusters

    submission, clusters = asyncio.run(submit())
    assert len(clusters) == 2
    assert [(j["ClusterId"], j["Seen"]) for j in pool.json("q")] == [(submission.cluster,) * 2]
