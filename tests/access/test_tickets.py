"""The ticket's file, its certificate, and mistakes on the command line."""

import asyncio
import json
import shutil
import subprocess

import pytest

from kuntur_bus.connection import Bus
from kuntur_bus.errors import NoConnectionError
from kuntur_cli.main import main
from kuntur_pool.certificates import own_certificate
from kuntur_pool.errors import PoolError
from kuntur_pool.keys import create_credentials
from kuntur_pool.tickets import Ticket, read_ticket, write_ticket
from kuntur_proto.subjects import Principal, Role

GUEST = Principal(Role.ROUTER, "campus")


@pytest.fixture
def ticket(tmp_path):
    holders = GUEST, Principal(Role.SCHEDD, "b\udcffad")
    ca = own_certificate(tmp_path, ["a"]).ca
    return Ticket(("nats://a:1",), tuple(create_credentials(tmp_path, p) for p in holders), ca)


def test_a_ticket_is_read_as_it_was_written(tmp_path, ticket):
    assert read_ticket(tmp_path / "ticket") is None
    write_ticket(tmp_path / "ticket", ticket)
    assert read_ticket(tmp_path / "ticket") == ticket
    assert ticket.credentials_of(Role.ROUTER).principal == GUEST


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "has format 2"),
        ({"servers": []}, "names no server"),
        ({"credentials": [{"role": "user", "name": "a", "seed": "x"}]}, "not an nkey seed"),
    ],
)
def test_an_unusable_ticket_says_why(tmp_path, ticket, change, complaint):
    write_ticket(path := tmp_path / "ticket", ticket)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(PoolError, match=complaint):
        read_ticket(path)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_only_the_tickets_certificate_vouches_for_a_server(nats_only):
    folder = nats_only.directory.nats_folder
    for name in ("own", "other"):
        command = (
            f"openssl req -x509 -newkey ed25519 -nodes -keyout {name}.key -out {name}.pem "
            f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        )
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    credentials = nats_only.credentials(GUEST)
    with (folder / "server.conf").open("a") as config:
        config.write('tls { cert_file: "own.pem", key_file: "own.key" }\n')
    nats_only.restart()

    async def connect(name):
        ca = (folder / f"{name}.pem").read_text()
        await (await Bus.connect(nats_only.servers, credentials, ca=ca)).close()

    asyncio.run(connect("own"))
    with pytest.raises(NoConnectionError, match="its certificate is refused"):
        asyncio.run(connect("other"))


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("allow pool --owner ann", "this pool's own router"),
        ("allow ../up --owner ann", "cannot name a site"),
        ("allow --owner ann campus", "one NAME, before its options"),
        ("allow campus --owner ann,bob", "write '--owner ann bob'"),
        ("allow campus --server example.org", "not a server's URL"),
        ("allow campus -o no/such/folder.json", "cannot write a ticket"),
        ("revoke campus --owner ann", "--owner does not go with 'revoke'"),
        ("list --once", "--once does not go with 'list'"),
        ("advertise --remove-jobs", "--remove-jobs does not go with 'advertise'"),
    ],
)
def test_a_mistaken_command_changes_nothing_and_says_why(capsys, line, complaint):
    assert main(["site", *line.split()]) == 2
    assert complaint in capsys.readouterr().err
