"""docs/stories/the-malformed-site.md, in a pool and at a second one."""

import os
import re
import shlex
import signal

from kuntur_pool.directory import account_name
from kuntur_pool.tickets import peer_file
from tests.pool_fixture import ROOT, WITH_ROUTER
from tests.waiting import eventually

PAGE = (ROOT / "docs/stories/the-malformed-site.md").read_text()
AD, NOTE, TABLE, ADVERTISE, JOBS, WHY = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
NAME = "ce.site-b.example:2119/jobmanager-condor"


def sites(pool):
    return {ad["Name"]: ad for ad in pool.json("status", "--sites")}


def restart(pool, service):
    old = pool.pid(service)
    os.kill(old, signal.SIGKILL)
    eventually(lambda: pool.pid(service) != old)


def used(pool):
    return sum(ad.get("WeightedResourcesUsed", 0) for ad in pool.json("prio"))


def allow(pool, name, path):
    path.parent.mkdir(exist_ok=True)
    pool.kuntur("site", "allow", name, "--owner", account_name(), "-o", path)
    return path


def test_the_ad_is_listed_as_a_site_beside_the_slots(make_pool):
    pool = make_pool()
    eventually(lambda: pool.json("status"))
    (pool.work / "site-b.ad").write_text(AD)
    assert pool.kuntur("advertise", "site-b.ad").stderr == NOTE
    slots, _, table = pool.kuntur("status").stdout.partition("1 slot on 1 machine")
    assert ("slot1@" in slots, NAME in slots) == (True, False)
    assert table.endswith(f"CPUs free\n\n{TABLE}")

    again = pool.kuntur("advertise", "-", input=AD.replace("= 26", "= 27"))
    assert "UpdateSequenceNumber is 1700000000 and the pool has 1700000000" in again.stderr
    restart(pool, "collector")
    ad = eventually(lambda: sites(pool))[NAME]
    assert (ad["GlueCEStateRunningJobs"], ad["UpdatesTotal"], ad["UpdatesLost"]) == (26, 2, 0)

    cluster = pool.submit(f'executable = /bin/true\nrequirements = Name == "{NAME}"\nqueue\n')
    eventually(lambda: "machines have" in pool.kuntur("why", cluster).stdout)
    pool.kuntur("advertise", "--withdraw", NAME)
    assert sites(pool) == {}


def test_a_site_speaks_only_for_itself_and_expires(make_pool):
    pool = make_pool("CLASSAD_LIFETIME = 4")
    ticket = allow(pool, "site-b", pool.work / "ticket.json")
    refused = pool.kuntur("advertise", "--to", ticket, "-", input=AD, check=False)
    assert (refused.returncode, "may speak only for itself" in refused.stderr) == (1, True)
    refresher = pool.spawn("site", "advertise", "--to", ticket, "--interval", "0.2")
    eventually(lambda: sites(pool).get("site-b", {}).get("UpdatesSequenced", 0) > 1)
    ad = sites(pool)["site-b"]
    assert (ad["AuthenticatedIdentity"], ad["UpdatesLost"]) == ("job-router site-b", 0)
    assert re.fullmatch(r"kuntur \S+ site-b", ad["GridResource"])
    refresher.terminate()
    eventually(lambda: not sites(pool))


def test_grid_jobs_run_at_a_live_site_and_count_in_fair_share(make_pool):
    pool, far = (
        make_pool(WITH_ROUTER),
        make_pool("SCHEDD_NAME = batch"),
    )
    allow(far, "near", peer_file(pool.directory.path, "far"))
    gate = pool.work / "go"
    script = pool.work / "work.sh"
    script.write_text(f"#!/bin/sh\nuntil [ -e {gate} ]; do sleep 0.1; done\necho done\n")
    script.chmod(0o755)
    eventually(lambda: far.json("status"))
    advertise = [*shlex.split(ADVERTISE)[1:], "--once"]
    pool.kuntur(*advertise)
    pool.kuntur("advertise", "-", input=AD)
    assert sites(pool)["far"]["GlueCEStateFreeCPUs"] == 4

    pool.submit(JOBS)
    eventually(lambda: [job["JobStatus"] for job in pool.json("q")] == [2, 2, 1], 90)
    assert [job["JobStatus"] for job in far.json("q")] == [2, 2]
    assert (sites(pool)["far"]["CurMatches"], used(pool)) == (2, 4)
    for service in ("negotiator", "schedd"):
        restart(pool, service)
        eventually(lambda: pool.kuntur("why", "1.2").stdout.startswith(WHY), 60)
        assert used(pool) == 4

    pool.kuntur(*advertise)
    eventually(lambda: sites(pool)["far"]["CurMatches"] == 1)
    gate.touch()
    pool.kuntur("wait", 1, "--timeout", 90)
    assert [(pool.work / f"out.{proc}").read_text() for proc in range(3)] == 3 * ["done\n"]
    eventually(lambda: used(pool) == 0)
