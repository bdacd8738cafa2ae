"""One cluster of very many jobs, through all that a user can do to it."""

import asyncio

from tests.load.trial import LEASED

NEVER = 'TARGET.Machine == "elsewhere"'
_LAST_JOB_S = 600


async def fill(trial, client, jobs):
    """Returns the cluster, whose jobs are idle."""
    with trial.phase(f"submit {jobs:,} jobs"):
        text = f"executable = /bin/true\narguments = input.$(Process)\nrequirements = {NEVER}\n"
        cluster = (await client.submit(text=f"{text}log = many.log\nqueue {jobs}\n")).id
    with trial.phase("shape them"):
        await _shaped(client, cluster, jobs)
    with trial.phase("list them"):
        ads = await client.queue(cluster, attributes=["ProcId"])
        trial.check("all are listed", [ad["ProcId"] for ad in ads] == list(range(jobs)), True)
        del ads
    with trial.phase("hold one, by a constraint"):
        held = await client.act("hold", constraint=f"ClusterId == {cluster} && ProcId == 7")
        trial.check("held by the constraint", held.changed, 1)
        await client.act("release", f"{cluster}.7")
    with trial.phase("edit all"):
        trial.check("edited", (await client.edit(cluster, {"Colour": "red"})).count, jobs)
        await _shaped(client, cluster, jobs)
    with trial.phase("restart after kill -9"):
        trial.kill_schedd()
        trial.check("idle after the restart", (await client.count(cluster)).idle, jobs)
    with trial.phase("shape them again"):
        last = await _shaped(client, cluster, jobs)
        trial.check("the last job's colour", last.get("Colour"), "red")
    return cluster


async def empty(trial, client, cluster, jobs):
    """A standby watches meanwhile, and would take the seat of a schedd that stalled."""
    standby = trial.pool.spawn("serve", "schedd", stdout=None, stderr=asyncio.subprocess.DEVNULL)
    for action, state in (("hold", "held"), ("release", "idle"), ("remove", "removed")):
        with trial.phase(f"{action} all"):
            trial.check(f"{action}: changed", (await client.act(action, cluster)).changed, jobs)
            tally = await client.count(cluster)
            trial.check(f"{state}, and in all", (getattr(tally, state), tally.total), (jobs, jobs))
    trial.check("snapshots were taken", trial.metric("schedd", "snapshots_total") > 0, True)
    left = sum(queued.total for queued in (await client.summary()).owners.values())
    trial.check("jobs left in the queue", left, LEASED)
    trial.check("the standby's exit status", standby.poll(), None)
    standby.terminate()
    with (trial.pool.work / "many.log").open("rb") as log:
        trial.check("events in the user log", sum(line == b"...\n" for line in log), 4 * jobs + 2)


async def _shaped(client, cluster, jobs):
    async with asyncio.timeout(_LAST_JOB_S):
        while True:
            (last,) = await client.queue(f"{cluster}.{jobs - 1}")
            if "LastRejMatchTime" in last:
                return last
            await asyncio.sleep(0.2)
