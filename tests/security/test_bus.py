"""Who may connect, and what a holder of a ticket can do with subjects and frames."""

import asyncio
import base64
import contextlib
import json
import socket

import nkeys
import pytest

from kuntur_bus.backup.streams import ArchivedStream, stream_names
from kuntur_bus.credentials import stream_name
from kuntur_pool.layout import Endpoint
from kuntur_pool.store_access import archivist
from kuntur_pool.tickets import read_ticket
from kuntur_proto.admin import GetKnobs, KnobValues
from kuntur_proto.subjects import (
    COLLECTOR,
    NEGOTIATOR,
    ROUTER,
    Address,
    Role,
    inbox_prefix,
    message_subject,
    signing,
)
from kuntur_proto.wire import encode
from tests.security.conftest import SCHEDD, ask
from tests.waiting import eventually

LOG, LOG_SUBJECT = stream_name("queue", "main"), "kuntur.store.queue.schedd.main"
SERVICES = (SCHEDD, COLLECTOR, NEGOTIATOR, ROUTER, Address(Role.STARTD, "honest"))
REQUEST = encode(GetKnobs(("MARKED",)))


class Wire:
    """NATS's protocol by hand, since a client library would refuse most of this."""

    def __init__(self, url, seed):
        self.socket = socket.create_connection(Endpoint.of_url(url), timeout=30)
        self.lines = self.socket.makefile("rb")
        nonce = json.loads(self.lines.readline().removeprefix(b"INFO"))["nonce"]
        login = {"verbose": False, "headers": True}
        if seed:
            key = nkeys.from_seed(bytearray(seed.encode()))
            signature = base64.b64encode(key.sign(nonce.encode())).decode()
            login |= {"nkey": key.public_key.decode(), "sig": signature}
        self.greeting = self.say(b"CONNECT %b\r\n" % json.dumps(login).encode())

    def say(self, data):
        """Returns all that the server has said by the time it has dealt with this."""
        self.socket.sendall(data + b"PING\r\n")
        said = b""
        while (line := self.lines.readline()) not in (b"PONG\r\n", b""):
            said += line
            if line == b"PING\r\n":
                self.socket.sendall(b"PONG\r\n")
            if b"Authorization" in line:
                break
        return said

    def publish(self, subject, reply=b"", data=REQUEST, headers=b""):
        sizes = b"%d %d" % (len(headers), len(headers + data)) if headers else b"%d" % len(data)
        head = b" ".join([b"HPUB" if headers else b"PUB", subject.encode(), reply, sizes])
        return self.say(b"%b\r\n%b%b\r\n" % (head, headers, data))

    def close(self):
        self.lines.close()
        self.socket.close()


@contextlib.contextmanager
def wire_of(path):
    ticket = read_ticket(path)
    [own] = ticket.credentials
    with contextlib.closing(Wire(ticket.servers[0], own.seed)) as wire:
        assert b"-ERR" not in wire.greeting
        yield wire, signing(own.principal, own.admin, own.uid)


@pytest.fixture(scope="module")
def outsiders(_site):
    """The tickets of a user, an admin, a node and another pool's router."""
    guest = _site.work / "guest.json"
    _site.kuntur("site", "allow", "guest", "--owner", "ann", "-o", guest)
    admin = _site.user("boss", "--admin")
    return [_site.users["bob"].ticket, admin.ticket, _site.node("outsider"), guest]


def stored(site):
    """The names of the streams, and all messages of the log."""

    async def read():
        async with archivist(site.directory) as bus:
            log = ArchivedStream(bus, LOG, "")
            return await stream_names(bus), [m async for m in log.scan(*await log.bounds())]

    return asyncio.run(read())


def test_nobody_connects_without_a_key_of_the_pool(site):
    [url] = site.directory.servers()
    removed = site.user("removed")
    seeds = [None, nkeys.encode_seed(bytes(32), nkeys.PREFIX_BYTE_USER).decode()]
    seeds.append(read_ticket(removed.ticket).credentials[0].seed)
    site.kuntur("user", "rm", "removed")
    for seed in seeds:
        with contextlib.closing(Wire(url, seed)) as wire:
            assert b"Authorization Violation" in wire.greeting


def test_no_ticket_reaches_jetstream_or_the_subjects_of_others(site, outsiders):
    spoken = [LOG_SUBJECT, f"$JS.API.STREAM.INFO.{LOG}", "$JS.API.INFO", "$SYS.REQ.SERVER.PING"]
    spoken += ["kuntur.event.job.ann.finished", "kuntur.store.events.schedd.main"]
    spoken += [f"kuntur.msg.schedd.main.@all.{who}" for who in ("startd.honest", "job-router.pool")]
    spoken += [f"kuntur.msg.schedd.main.@all.user.ann={site.users['ann'].uid}"]
    spoken += ["kuntur.msg.startd.honest.@all.schedd.main", "_INBOX.schedd.main.x"]
    heard = [">", "_INBOX.>", "_INBOX.user.ann.>", "kuntur.msg.>", "kuntur.store.>", "$JS.>"]
    heard += ["kuntur.msg.schedd.main.>", "kuntur.msg.startd.honest.>", "kuntur.msg.startd.*.>"]
    for ticket in outsiders:
        with wire_of(ticket) as (wire, me):
            for subject in spoken:
                assert b"Permissions Violation" in wire.publish(subject), (me, subject)
            for subject in heard:
                assert b"Violation" in wire.say(b"SUB %b 1\r\n" % subject.encode()), (me, subject)


def test_no_reply_subject_reaches_the_log(site, ann, outsiders):
    names, _ = stored(site)
    aims = [LOG_SUBJECT, f"$JS.API.STREAM.DELETE.{LOG}", f"$JS.API.STREAM.PURGE.{LOG}"]
    for ticket in outsiders:
        with wire_of(ticket) as (wire, me):
            for service in SERVICES:
                for aim in aims:
                    for data in (REQUEST, b"garbage is answered too"):
                        wire.publish(message_subject(service, me), aim.encode(), data)
    for service in SERVICES:
        ask(ann.ticket, service, GetKnobs(()), KnobValues)
    after, messages = stored(site)
    assert (after, messages[0].number) == (names, 1)
    assert not [m for m in messages if b"MARKED" in m.data or b"Refusal" in m.data]
    log = site.directory.log_file("schedd").read_text()
    for who in ("user bob", "startd outsider", "job-router guest"):
        assert f"dropped a message from {who}" in log


def test_odd_bytes_in_a_reply_subject_or_a_header_stop_no_service(site, ann, bob):
    pids = [site.pid(service.role) for service in SERVICES]
    with wire_of(bob.ticket) as (wire, me):
        inbox = inbox_prefix(me).encode()
        for service in SERVICES:
            subject = message_subject(service, me)
            for end in (b"\xff", b"a\x0cb\x0bc", "\u2003".encode(), b">", b".", b"x" * 3900):
                wire.publish(subject, b"%b.%b" % (inbox, end))
            for headers in (b"N", b"NATS/1.0", b"NATS/1.0 \xff\xff\xff \xff\r\n\r\n"):
                wire.publish(subject, inbox + b".1", headers=headers)
    for service in SERVICES:
        ask(ann.ticket, service, GetKnobs(()), KnobValues, timeout_s=10)
    assert [site.pid(service.role) for service in SERVICES] == pids


def test_ticket_for_any_name_cannot_spell_the_name_of_a_node_in_another_way(site):
    log = site.directory.log_file("schedd")
    with wire_of(site.node("many", "--any-name")) as (wire, _):
        sender = "kuntur.msg.schedd.main.@all.startd."
        assert b"Violation" in wire.publish(f"{sender}honest")
        for spelling in ("h%6Fnest", "honest=", "honest\x0c", "last"):
            assert b"Violation" not in wire.publish(sender + spelling)
    eventually(lambda: "refused a message from startd last" in log.read_text())
    assert "from startd honest" not in log.read_text()
