"""Users, admins and nodes of a pool that `kuntur up` runs."""

import json
import stat

import pytest

from kuntur_bus.credentials import permissions
from kuntur_pool.directory import account_name
from kuntur_pool.tickets import read_ticket
from kuntur_proto.subjects import Principal, Role
from tests.pool.test_nats_server import violations
from tests.pool_fixture import Pool, command
from tests.waiting import eventually


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    """Nobody is an admin by their name."""
    pool = Pool(tmp_path_factory.mktemp("members"), "QUEUE_SUPER_USERS = boss\n")
    try:
        yield pool.up()
    finally:
        pool.close()


def holding(pool, ticket, *args):
    return command(args, pool.work, pool.environ | {"KUNTUR_POOL": ticket}, check=False)


def test_admin_is_whoever_has_an_admins_ticket(pool):
    pool.kuntur("user", "add", "ann", "--admin")
    pool.kuntur("user", "add", "bob")
    roles = {user["name"]: user["admin"] for user in pool.json("user", "list")}
    assert roles.items() >= {"ann": True, "bob": False, account_name(): True}.items()
    cluster = pool.submit("executable = /bin/true\nhold = true\nqueue")
    for args in (
        ("prio", "bob", "--factor", "2"),
        ("edit", cluster, "Note", "1"),
        ("rm", cluster),
    ):
        refused = holding(pool, "bob.json", *args)
        assert refused.returncode == 1
        assert "admin" in refused.stderr
        assert holding(pool, "ann.json", *args).returncode == 0


def test_only_an_admins_key_may_sign_as_one(nats_only):
    subject = "kuntur.msg.schedd.s.@all.admin.{}".format
    own = nats_only.directory.user_credentials()
    mine, others = subject(own.principal.name), subject("bob")
    assert violations(nats_only, own.seed, publish=[mine, others]) == [others]
    bob = nats_only.credentials(Principal(Role.USER, "bob"))
    assert violations(nats_only, bob.seed, publish=[mine, others]) == [mine, others]


def test_user_is_who_the_ticket_says(pool):
    pool.kuntur("user", "add", "carol")
    (pool.work / "one.sub").write_text("executable = /bin/true\nqueue")
    done = holding(pool, "carol.json", "submit", "--dry-run", "--json", "one.sub")
    assert [job["Owner"] for job in json.loads(done.stdout)] == ["carol"]


def test_ticket_is_private_and_a_readable_one_is_warned_of(pool):
    pool.kuntur("user", "add", "dan")
    file = pool.work / "dan.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    file.chmod(0o644)
    done = holding(pool, "dan.json", "q")
    assert done.returncode == 0
    assert done.stderr.count(f"warning: other accounts can read the ticket {file}") == 1


def test_node_joins_with_one_file_and_is_cut_off_when_removed(pool):
    pool.kuntur("node", "add", "node7")
    assert {"name": "node7", "services": ["startd=node7"]} in pool.json("node", "list")
    for args, complaint in [
        (("serve", "startd", "--name", "node8"), "is for the startd node7, not for node8"),
        (("serve", "schedd"), "is the ticket of the startd node7, and not of a schedd"),
        (("q",), "this needs a user's"),
        (("up",), "this command works on a pool's home"),
    ]:
        assert complaint in holding(pool, "node7.json", *args).stderr

    startd = pool.spawn("serve", "startd", env=pool.environ | {"KUNTUR_POOL": "node7.json"})
    eventually(lambda: any(slot["Name"].endswith("@node7") for slot in pool.json("status")), 90)
    pool.kuntur("node", "rm", "node7")
    assert startd.wait(60) == 1
    assert "ask the pool's admin for a new ticket" in startd.stderr.read()


def test_ticket_for_any_name_cannot_speak_for_a_node_with_its_own(pool):
    pool.kuntur("node", "add", "fleet", "--any-name")
    pool.kuntur("node", "add", "fixed")
    ticket = read_ticket(pool.work / "fleet.json")

    def refused(name):
        allowed = permissions(Principal(Role.STARTD, name))
        own = [
            [subject.replace("*", "x").replace(">", "x") for subject in some if name in subject]
            for some in allowed
        ]
        return violations(ticket, ticket.credentials[0].seed, own[1], own[0]), own[1] + own[0]

    assert refused("scaled-3")[0] == []
    found, every = refused("fixed")
    assert found == [subject.lower() for subject in every] != []
    impostor = holding(pool, "fleet.json", "serve", "startd", "--name", "fixed")
    assert impostor.returncode == 1
    assert "does not let this ticket speak as startd fixed" in impostor.stderr


def test_commands_go_to_the_tickets_schedd_or_else_the_only_one(pool):
    pool.kuntur("user", "add", "eve")
    named = json.loads((pool.work / "eve.json").read_text())
    (pool.work / "open.json").touch(0o600)
    (pool.work / "open.json").write_text(json.dumps(named | {"schedd": None}))
    assert holding(pool, "open.json", "q").returncode == 0

    pool.spawn("serve", "schedd", "--name", "second")
    several = eventually(lambda: holding(pool, "open.json", "q").stderr, 90)
    assert f"several schedds: {', '.join(sorted([named['schedd'], 'second']))}" in several
    assert holding(pool, "open.json", "q", "--schedd", "second").returncode == 0
    assert holding(pool, "eve.json", "q").returncode == 0
