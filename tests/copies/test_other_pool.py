"""Two real pools: the router of one comes into the other with a ticket."""

import asyncio
import json
import stat

import pytest

from kuntur_bus.connection import Bus
from kuntur_bus.errors import NoAnswerError, RefusedError
from kuntur_pool.directory import account_name
from kuntur_pool.tickets import read_ticket
from kuntur_proto.ads import QueryAds
from kuntur_proto.commands import AdPage
from kuntur_proto.copies import AllowRouter, Guests
from kuntur_proto.files import FetchInputs, Parcel
from kuntur_proto.handover import HANDOVER_CLAIM, Attach, Attached
from kuntur_proto.subjects import COLLECTOR, NEGOTIATOR, ROUTER, Address, Role
from tests.pool_fixture import Pool
from tests.services import jobs
from tests.spool.looking import ask
from tests.waiting import eventually

HOME = """
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD JOB_ROUTER
JOB_ROUTER_SCHEDD2_NAME = queue
JOB_ROUTER_SCHEDD2_POOL = {pool}
JOB_ROUTER_ROUTE_NAMES = Away
JOB_ROUTER_ROUTE_Away = UNIVERSE vanilla
"""
SCHEDD = Address(Role.SCHEDD, "queue")
PATIENCE_S = 100


@pytest.fixture(scope="module")
def pools(tmp_path_factory, nats_program):
    home = Pool(tmp_path_factory.mktemp("home"), HOME.format(pool="away"))
    away = Pool(tmp_path_factory.mktemp("away"), "SCHEDD_NAME = queue\n")
    try:
        (home.directory.path / "peers").mkdir()
        yield home.up(), away.up()
    finally:
        home.close()
        away.close()


def allow(home, away, *owners, word="away"):
    ticket = home.directory.path / f"peers/{word}.json"
    away.kuntur("site", "allow", "home", "--owner", *owners, "-o", ticket)
    return ticket


def lead_to(home, word):
    (home.directory.config_folder / "50-test.conf").write_text(HOME.format(pool=word))
    home.kuntur("config", "reload")


def why_says(pool, cluster, words):
    eventually(lambda: words in " ".join(pool.kuntur("why", cluster).stdout.split()), PATIENCE_S)


def test_a_routed_job_outlives_the_other_schedd(pools):
    home, away = pools
    ticket = allow(home, away, account_name())
    cluster = jobs.gated(home)
    assert stat.S_IMODE(ticket.stat().st_mode) == 0o600
    eventually(lambda: jobs.starts(home), PATIENCE_S)
    assert away.json("site", "list") == [
        {"name": "home", "owners": [account_name()], "copies": 1, "ticket": True}
    ]
    assert "outside this pool" in home.kuntur("tail", cluster, check=False).stderr
    jobs.kill(away, "schedd")
    jobs.open_gate(home)
    home.kuntur("wait", cluster, "--timeout", PATIENCE_S)
    assert len(jobs.starts(home)) == len(away.json("history")) == 1
    eventually(lambda: away.json("site", "list")[0]["copies"] == 0)


def test_a_spooled_grid_job_waits_for_the_ticket_that_it_names(pools):
    home, away = pools
    jobs.script(home, "greet", "echo hello")
    (home.work / "grid.sub").write_text(
        "universe = grid\ngrid_resource = kuntur queue later\nexecutable = greet\n"
        "output = greeting\nqueue\n"
    )
    cluster = home.kuntur("submit", "--spool", "grid.sub").stdout.split("cluster ")[1].split(".")[0]
    why_says(home, cluster, "there is no ticket")
    allow(home, away, account_name(), word="later")
    home.kuntur("wait", cluster, "--timeout", PATIENCE_S)
    home.kuntur("fetch", cluster)
    assert (home.work / "greeting").read_text() == "hello\n"


def test_requirements_that_chose_the_site_do_not_bind_its_machines(pools):
    home, away = pools
    allow(home, away, account_name())
    site = ["--name", "there", "--set", "Far=true", "--grid-resource", "kuntur queue away"]
    home.kuntur("advertise", "-", input=away.kuntur("site", "advertise", "--print", *site).stdout)
    cluster = home.submit(
        "universe = grid\ngrid_resource = $$(GridResource)\nrequirements = TARGET.Far\n"
        "executable = /bin/true\nqueue\n"
    )
    home.kuntur("wait", cluster, "--timeout", PATIENCE_S)


def test_a_users_word_is_never_a_path(pools):
    home, away = pools
    cluster = home.submit(
        f"universe = grid\ngrid_resource = kuntur queue {away.directory.path}\n"
        "executable = /bin/true\nqueue\n"
    )
    why_says(home, cluster, "cannot name a pool")
    home.kuntur("rm", cluster)


def test_an_owner_who_is_not_listed_is_refused(pools):
    home, away = pools
    allow(home, away, "someone-else")
    cluster = home.submit("executable = /bin/true\nqueue\n")
    why_says(home, cluster, f"may not act for {account_name()}")
    home.kuntur("rm", cluster)


def test_a_ticket_gives_none_of_the_pools_own_routers_rights(pools):
    ticket = read_ticket(allow(*pools, "ann"))

    async def main():
        bus = await Bus.connect(ticket.servers, ticket.credentials[0])
        try:
            with pytest.raises(RefusedError, match="only the pool's own"):
                await bus.request(SCHEDD, Attach("mine", "true"), Attached, 20)
            with pytest.raises(RefusedError, match="not open under this claim"):
                await bus.request(SCHEDD, FetchInputs(HANDOVER_CLAIM, 1), Parcel, 20)
            with pytest.raises(RefusedError, match="cannot read this message"):
                await bus.request(SCHEDD, AllowRouter("home", ("root",)), Guests, 20)
            with pytest.raises(RefusedError, match="no right to read"):
                await bus.request(COLLECTOR, QueryAds(), AdPage, 20)
            with pytest.raises(NoAnswerError):
                await bus.request(NEGOTIATOR, Attach("mine", "true"), Attached, 0.2)
            await bus.listen(ROUTER, print)
        finally:
            await bus.close()

    asyncio.run(main())
    log = pools[1].directory.log_file("nats")
    for action in ("Publish", "Subscription"):
        eventually(lambda: f"{action} Violation" in log.read_text())  # noqa: B023


def test_only_an_admin_lets_a_router_in(pools):
    with pytest.raises(RefusedError, match="QUEUE_SUPER_USERS"):
        ask(pools[1], "bob", AllowRouter("mine", ("root",)), Guests)


def test_an_admin_may_name_a_pool_of_their_own_by_its_directory(pools):
    home, away = pools
    lead_to(home, away.directory.path)
    cluster = home.submit("executable = /bin/echo\narguments = hi\noutput = said\nqueue\n")
    home.kuntur("wait", cluster, "--timeout", PATIENCE_S)
    assert (home.work / "said").read_text() == "hi\n"
    lead_to(home, "away")


def test_a_revoked_ticket_is_void_and_a_new_one_finds_the_copies_again(pools):
    home, away = pools
    old = allow(home, away, account_name()).read_text()
    cluster = home.submit("executable = /bin/true\nrequirements = Away =?= 1\nqueue\n")
    (copy,) = eventually(lambda: away.json("q"), PATIENCE_S)
    assert "Kept the 1 job" in away.kuntur("site", "revoke", "home").stdout
    why_says(home, cluster, "has revoked the ticket")
    new = allow(home, away, account_name()).read_text()
    assert json.loads(new)["credentials"] != json.loads(old)["credentials"]
    home.kuntur("rm", cluster)
    eventually(lambda: not away.json("q") and not home.json("q"), PATIENCE_S)
    assert "withdrawn" in away.json("history", copy["ClusterId"])[0]["RemoveReason"]
    away.kuntur("site", "revoke", "home", "--remove-jobs")
    assert away.json("site", "list") == []
    assert "no site named 'home'" in away.kuntur("site", "revoke", "home", check=False).stderr
