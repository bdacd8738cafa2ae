"""Credentials, and what a real server lets their holders do."""

import asyncio
import json
import signal
import stat

import nats
import psutil
import pytest

from kuntur_bus.connection import Bus
from kuntur_bus.credentials import Credentials
from kuntur_bus.dialing import Line
from kuntur_bus.errors import NotAdmittedError
from kuntur_pool.directory import PoolError, account_name
from kuntur_pool.enrolment import changing_keys
from kuntur_pool.keys import create_credentials
from kuntur_pool.logs import Log
from kuntur_pool.roster import NATS
from kuntur_proto.subjects import Principal, Role, inbox_prefix
from tests.waiting import eventually

SCHEDD = Principal(Role.SCHEDD, "submit.example")
USER = Principal(Role.USER, "ada")


def connect(server, credentials):
    async def attempt():
        await (await Bus.connect(server.servers, credentials)).close()

    asyncio.run(attempt())


def violations(server, seed, subscribe=(), publish=()):
    """The subjects that the server refuses, in order."""
    refused = []
    last = "forbidden.to.all"

    async def attempt():
        done = asyncio.Event()

        async def on_error(error):
            refused.append(str(error).split('"')[1])
            if refused[-1] == last:
                done.set()

        client = await nats.connect([*server.servers], nkeys_seed_str=seed, error_cb=on_error)
        for subject in subscribe:
            await client.subscribe(subject)
        for subject in (*publish, last):
            await client.publish(subject)
        await asyncio.wait_for(done.wait(), 30)
        await client.close()

    asyncio.run(attempt())
    return refused[:-1]


def test_server_listens_on_loopback_only(nats_only):
    sockets = psutil.Process(nats_only.process.pid).net_connections()
    assert [f"nats://{s.laddr.ip}:{s.laddr.port}" for s in sockets] == nats_only.servers
    assert sockets[0].laddr.ip == "127.0.0.1"


def test_pools_owner_has_credentials_from_the_start(nats_only):
    credentials = nats_only.directory.user_credentials()
    assert credentials.principal == Principal(Role.USER, account_name())
    connect(nats_only, credentials)


def test_keys_of_another_pool_are_turned_down(nats_only, tmp_path):
    with pytest.raises(NotAdmittedError, match="refuses these credentials"):
        connect(nats_only, create_credentials(tmp_path, USER))


def test_a_reload_in_the_middle_of_connecting_is_no_refusal(nats_only, monkeypatch):
    greet = Line._process_connect_init
    log = Log(nats_only.directory.log_file(NATS))

    async def greet_after_a_reload(line):
        monkeypatch.undo()
        await asyncio.sleep(0.2)  # for the server to take the connection in
        nats_only.process.send_signal(signal.SIGHUP)
        eventually(lambda: "Reloaded server configuration" in log.text())
        await greet(line)

    monkeypatch.setattr(Line, "_process_connect_init", greet_after_a_reload)
    connect(nats_only, nats_only.directory.user_credentials())
    assert "authentication error" in log.text()


def test_client_without_keys_is_turned_down(nats_only):
    with pytest.raises(nats.errors.Error, match="Authorization"):
        asyncio.run(nats.connect(nats_only.servers, allow_reconnect=False))


def test_credentials_are_private_versioned_and_kept(nats_only):
    credentials = nats_only.credentials(SCHEDD)
    file = nats_only.directory.credentials_folder / "schedd.submit%2Eexample.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert stat.S_IMODE(file.parent.stat().st_mode) == 0o700
    assert json.loads(file.read_text())["format"] == 1
    nats_only.restart()
    assert nats_only.credentials(SCHEDD) == credentials
    connect(nats_only, credentials)


@pytest.mark.parametrize(
    "name", ["a b", '"}]\ninclude x', "../up", "$HOME", "*", ">", "nodo-ñ", "\udcff", "n" * 200]
)
def test_any_name_gets_credentials_that_work_at_once(nats_only, name):
    principal = Principal(Role.SCHEDD, name)
    connect(nats_only, nats_only.credentials(principal))
    assert nats_only.credentials(principal).principal == principal


@pytest.mark.parametrize("name", ["", "n" * 201, "." * 67])
def test_name_that_fits_no_file_is_refused(nats_only, name):
    with pytest.raises(PoolError, match="choose a name of 1 to 200 characters"):
        nats_only.credentials(Principal(Role.STARTD, name))


def test_user_is_kept_to_its_own_subjects(nats_only):
    own = f"kuntur.msg.schedd.s.@all.{USER.token}"
    others = ["kuntur.msg.schedd.s.@all.user.bob", "kuntur.store.queue.schedd.s"]
    refused = violations(
        nats_only,
        nats_only.credentials(USER).seed,
        subscribe=[f"{inbox_prefix(USER)}.1", "kuntur.msg.>"],
        publish=[own, *others],
    )
    assert refused == ["kuntur.msg.>", *others]


def test_empty_list_of_permissions_allows_nothing(nats_only):
    credentials: Credentials = nats_only.credentials(SCHEDD)
    assert violations(nats_only, credentials.reply_seed, subscribe=["any.thing"]) == ["any.thing"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "is damaged"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1, "role": "user", "name": "x", "seed": "SU"}', "not an nkey seed"),
        ('{"format": 1, "role": "user", "name": "x", "seed": ""}', "not an nkey seed"),
    ],
)
def test_unreadable_credentials_name_their_file(nats_only, text, complaint):
    [file] = nats_only.directory.credentials_folder.glob("user.*.json")
    file.write_text(text)
    with pytest.raises(PoolError, match=complaint) as refusal:
        nats_only.directory.user_credentials()
    assert str(file) in str(refusal.value)


def test_change_that_the_server_was_never_told_of_is_made_up_for(nats_only):
    with changing_keys(nats_only.directory, tell="never"):
        credentials = create_credentials(nats_only.directory.credentials_folder, SCHEDD)
    with pytest.raises(NotAdmittedError):
        connect(nats_only, credentials)
    connect(nats_only, nats_only.credentials(SCHEDD))
