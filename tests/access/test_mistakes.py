"""What `init`, `user` and `node` write, and what they and a ticket's reader refuse."""

import asyncio
import json
import os

import pytest

from kuntur import Client, UnavailableError
from kuntur_cli.main import main
from kuntur_pool.errors import PoolError
from kuntur_pool.nats_server import free_port
from kuntur_pool.tickets import read_ticket


@pytest.fixture
def kuntur(tmp_path, monkeypatch, capsys):
    """Runs a command in this process, and gives its status and its errors."""
    monkeypatch.setenv("KUNTUR_POOL", str(tmp_path / "home"))
    monkeypatch.setattr("warnings.showwarning", None)
    monkeypatch.chdir(tmp_path)

    def run(line):
        return main(line.split()), capsys.readouterr().err

    return run


@pytest.fixture
def init(kuntur):
    line = f"init --server nats://127.0.0.1:{free_port(0)}"
    assert kuntur(line) == (0, "")
    return line


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--server hub:4222", "is not a server's URL"),
        ("--server nats://hub:99999", "is not HOST or HOST:PORT"),
        ("--server nats://hub.invalid", "add '--listen 0.0.0.0'"),
        ("--server nats://0.0.0.0", "name its host there"),
        ("--server nats://localhost:1 --server nats://localhost:2", "name 1, 3 or 5 servers"),
        ("--server nats://localhost --server nats://localhost:4222", "name each once"),
        ("--listen 0.0.0.0:4222", "--server gives the port"),
        ("--route localhost", "a different --route for each --server of a cluster"),
        ("--server tls://localhost --no-tls", "drop one"),
        ("--tls-key key.pem", "needs both --tls-cert and --tls-key"),
        ("--existing --listen 0.0.0.0", "keep their own listeners"),
        ("--account SYS", "cannot name the account"),
        ("--tickets t --owner shedd=5", "'shedd' is none of nats, collector"),
        ("--owner 5", "is for the folders of --tickets"),
    ],
)
def test_init_refuses(kuntur, tmp_path, options, complaint):
    status, errors = kuntur(f"init {options}")
    assert status
    assert complaint in errors
    assert not (tmp_path / "home/bus.json").exists()


def test_servers_beyond_loopback_speak_tls_unasked(kuntur, tmp_path):
    servers = " ".join(f"--server nats://hub{n}.invalid" for n in (1, 2, 3))
    assert kuntur(f"init {servers} --listen 0.0.0.0 --tickets t") == (0, "")
    ticket = read_ticket(tmp_path / "t/startd/ticket.json")
    assert ticket.servers == tuple(f"tls://hub{n}.invalid:4222" for n in (1, 2, 3))
    assert (tmp_path / "home/nats/server-2.conf").read_text().count("cert_file") == 2
    seen_by_nats = b"".join(contents(tmp_path / "home/nats").values())
    assert ticket.credentials[0].seed.encode() not in seen_by_nats


def test_init_again_changes_nothing_and_never_strands_the_queue(kuntur, init, tmp_path):
    kuntur(f"{init} --tls --tickets t")
    before = contents(tmp_path)
    assert kuntur(f"{init} --tls --tickets t")[0] == kuntur("init")[0] == 0
    assert "would not find the queues" in kuntur(f"{init} --store elsewhere")[1]
    assert contents(tmp_path) == before
    assert kuntur(f"{init} --store elsewhere --force")[0] == 0


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_each_service_and_the_server_own_only_their_files(kuntur, init, tmp_path):
    assert (
        kuntur("init --tickets t --owner 61001 --owner schedd=0 --owner nats=61002:61003")[0] == 0
    )
    assert kuntur("user add ann --owner 61004")[0] == 0
    names = "t/collector", "t/collector/ticket.json", "t/schedd/ticket.json", "ann.json"
    assert [(tmp_path / name).stat().st_uid for name in names] == [61001, 61001, 0, 61004]
    users = (tmp_path / "home/nats/users.conf").stat()
    assert (users.st_uid, users.st_gid) == (61002, 61003)


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("user add", "takes one NAME"),
        ("user add a/b", "cannot be a name"),
        ("user add condor", "QUEUE_SUPER_USERS makes condor an admin"),
        ("user add ann --admin; user add ann", "run 'kuntur user rm ann' first"),
        ("user add ann -o nowhere/ann.json", "name a file in a folder that exists"),
        ("user add ann -o home", "outside the pool's home"),
        ("user add ann -o home/bus.json", "is there, and no ticket"),
        ("user rm ann", "has no user named 'ann'"),
        ("user rm ann --admin", "--admin does not go with 'rm'"),
        ("node add n; node add n --service schedd", "run 'kuntur node rm n' first"),
        ("node add n; node add m --service startd=n", "has a startd named n already"),
        ("node add n --service collector=c", "has no name"),
        ("node add n --service schedd --any-name", "is for startds"),
        ("node rm ..", "has no node named '..'"),
    ],
)
def test_user_and_node_refuse(kuntur, init, lines, complaint):
    *before, (status, errors) = map(kuntur, lines.split(";"))
    assert not any(status for status, _ in before)
    assert status
    assert complaint in errors


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"format": 2}, "has format 2"),
        ({"servers": []}, "it names no server"),
        ({"servers": ["hub:4222"]}, "is not a server's URL"),
        ({"credentials": []}, "it holds no credentials"),
        ({"ca": "trust me"}, "its 'ca' is not a certificate"),
        ({"schedd": ""}, "its 'schedd' is empty"),
    ],
)
def test_spoilt_ticket_is_refused(kuntur, init, tmp_path, change, complaint):
    kuntur("user add ann")
    file = tmp_path / "ann.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(PoolError, match=complaint):
        read_ticket(file)


def test_holder_of_a_ticket_is_not_sent_to_commands_of_the_home(kuntur, init, tmp_path):
    kuntur("user add ann")

    async def complaint(ticket):
        async with Client(tmp_path / ticket, patience_s=0) as client:
            with pytest.raises(UnavailableError) as refusal:
                await client.queue()
        return str(refusal.value)

    for ticket, cause in {"ann.json": "nothing listens there", "no.json": "no ticket"}.items():
        text = asyncio.run(complaint(ticket))
        assert cause in text
        assert "kuntur up" not in text
        assert "kuntur ps" not in text
