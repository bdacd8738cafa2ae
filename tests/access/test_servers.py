"""Clusters, existing servers, and certificates."""

import asyncio
import json
import shutil
import signal

import nats
import pytest

from kuntur_bus.connection import Bus
from kuntur_bus.errors import NotAdmittedError
from kuntur_bus.servers import admits
from kuntur_pool.certificates import own_certificate
from kuntur_pool.tickets import read_ticket
from tests.access.conftest import free_ports


def admitted(path):
    """By each of the ticket's servers."""
    ticket = read_ticket(path)
    seed = ticket.credentials[0].seed
    return [asyncio.run(admits(url, seed, ticket.ca)) for url in ticket.servers]


async def beside(deployment, *args, **options):
    return await asyncio.to_thread(deployment.kuntur, *args, in_process=False, **options)


def test_user_is_added_to_and_cut_off_from_every_server_of_a_cluster(deployment):
    deployment.init(servers=3)
    deployment.start_servers()
    for number in (1, 2, 3):
        deployment.await_log(f"server-{number}", "Route connection created")
    assert not deployment.kuntur("user", "add", "ann").stderr
    ticket = read_ticket(deployment.folder / "ann.json")

    async def remove_while_connected():
        buses = [await Bus.connect([u], *ticket.credentials, ca=ticket.ca) for u in ticket.servers]
        assert all(bus.is_clustered for bus in buses)
        assert not (await beside(deployment, "user", "rm", "ann")).stderr
        for bus in buses:
            await asyncio.wait_for(bus.closed.wait(), 30)
            assert "admin for a new ticket" in str(bus.why_closed)

    asyncio.run(remove_while_connected())
    assert admitted(deployment.folder / "ann.json") == [False] * 3
    refusal = deployment.kuntur("status", pool="ann.json", check=False).stderr
    assert "it refuses these credentials" in refusal


def test_connection_leaves_a_frozen_server_even_in_the_middle_of_sending(deployment):
    deployment.init(servers=3)
    deployment.kuntur("user", "add", "ann")
    servers = dict(zip(deployment.ports, deployment.start_servers(), strict=True))
    ticket = read_ticket(deployment.folder / "ann.json")

    async def freeze():
        bus = await Bus.connect(ticket.servers, *ticket.credentials, ca=ticket.ca)
        moved = asyncio.Event()
        bus.on_reconnect.append(moved.set)
        first = bus._main.connected_url.port
        servers[first].send_signal(signal.SIGSTOP)
        async with asyncio.timeout(25):  # Less than TLS would wait for the server's farewell.
            for _ in range(40):  # More than the kernel takes.
                await bus.publish("kuntur.msg.schedd.s.@all.user.ann", bytes(500_000))
            await moved.wait()
        assert bus._main.connected_url.port != first
        await bus.close()
        for _ in range(3):
            await (await Bus.connect(ticket.servers, *ticket.credentials, ca=ticket.ca)).close()

    asyncio.run(freeze())


def test_server_that_has_missed_a_change_is_named_and_catches_up(deployment):
    deployment.init()
    copy = shutil.copytree(deployment.directory.nats_folder, deployment.folder / "elsewhere")
    down = deployment.kuntur("user", "add", "ann").stderr
    assert "nothing listens there; it learns of this when it starts" in down
    deployment.start_server(copy / "server.conf", *deployment.ports)
    assert "has an old copy of" in deployment.kuntur("user", "add", "ann").stderr
    assert admitted(deployment.folder / "ann.json") == [False]

    hook = f"--on-change=cp users.conf {copy}"
    assert not deployment.kuntur("init", *deployment.options, hook).stderr
    assert admitted(deployment.folder / "ann.json") == [True]


def test_pool_shares_an_existing_server_with_another_tenant(deployment):
    folder, [port] = deployment.folder, free_ports(1)
    hook = f"--on-change=kill -HUP $(cat {folder}/pid)"
    url = f"nats://127.0.0.1:{port}"
    deployment.kuntur("init", "--existing", "--server", url, "--tickets", "tickets", hook)
    assert [path.name for path in deployment.directory.nats_folder.iterdir()] == ["users.conf"]
    (folder / "theirs.conf").write_text(f"""
        listen: 127.0.0.1:{port}
        pid_file: pid
        jetstream {{ store_dir: store }}
        accounts {{
          include "home/nats/users.conf"
          SHOP: {{ users: [{{user: shop, password: secret}}] }}
        }}
    """)
    deployment.start_server(folder / "theirs.conf", port)

    async def overhear():
        tenant = await nats.connect(url, user="shop", password="secret")
        everything = await tenant.subscribe(">")
        deployment.serve("collector")
        assert not (await beside(deployment, "user", "add", "ann")).stderr
        slots = await beside(deployment, "status", "--json", pool="ann.json")
        assert json.loads(slots.stdout) == []
        await tenant.publish("own")
        assert (await everything.next_msg(30)).subject == "own"
        await tenant.close()

    asyncio.run(overhear())


@pytest.fixture
def certificate(deployment):
    """The options for one that the admin has brought."""
    (folder := deployment.folder / "brought").mkdir()
    made = own_certificate(folder, ["hub.invalid"])
    for name, text in {"cert": made.chain, "key": made.key, "ca": made.ca.encode()}.items():
        (folder / name).write_bytes(text)
    return {name: f"--tls-{name}={folder / name}" for name in ("cert", "key", "ca")}


def test_admins_certificate_is_used_and_verified(deployment, certificate):
    deployment.init(*certificate.values(), "--tickets", "tickets")
    deployment.start_servers()
    path = deployment.folder / "tickets/collector/ticket.json"
    assert read_ticket(path).ca == (deployment.folder / "brought/ca").read_text()
    assert admitted(path) == [True]

    stranger = own_certificate(deployment.folder, []).ca
    path.write_text(json.dumps(json.loads(path.read_text()) | {"ca": stranger}))
    assert deployment.serve("collector").wait(60) == 1
    assert "its certificate is refused" in deployment.log("collector")


def test_certificate_that_cannot_work_is_refused_at_once(deployment, certificate):
    def refusal(*options):
        return deployment.kuntur("init", *options, check=False).stderr

    other_host = "--server=tls://other.invalid", "--listen=127.0.0.1"
    assert "not for other.invalid" in refusal(*other_host, *certificate.values())
    assert "is not the key of" in refusal(certificate["cert"], "--tls-key=brought/authority.pem")
    assert "holds no certificate" in refusal("--tls-cert=brought/key", certificate["key"])
    assert deployment.directory.layout() is None


def test_ticket_that_asks_for_tls_never_goes_without(deployment):
    deployment.init(scheme="nats")
    deployment.start_servers()
    deployment.kuntur("user", "add", "ann", f"--server=tls://localhost:{deployment.ports[0]}")
    with pytest.raises(NotAdmittedError, match="does not speak TLS"):
        admitted(deployment.folder / "ann.json")
