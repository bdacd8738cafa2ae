"""proto/asyncapi.yaml: current, valid, and true of what a pool really sends."""

import asyncio
import contextlib
import json
import os
import re
import signal
import threading
from pathlib import Path

import msgpack
import nats
import pytest
from jsonschema import Draft7Validator, ValidationError
from pydantic_asyncapi.v3 import AsyncAPI

from kuntur_pool import nats_server
from kuntur_pool.serving import default_name
from kuntur_proto import asyncapi
from kuntur_proto.subjects import Address, Principal, Role, inbox_prefix
from tests.events.contract import PATH, Contract, as_json
from tests.events.reading import read
from tests.job_router.rig import route
from tests.pool_fixture import ROOT
from tests.services.jobs import kill, script
from tests.waiting import eventually

NONSENSE = {"operations": {"a": {"action": "shout", "channel": {"$ref": "#/channels/inbox"}}}}
CONFIG = route("Far", "REQUIREMENTS Far") + (
    "WANT_SUSPEND = TARGET.Pause =?= true\nSUSPEND = True\nCONTINUE = False\n"
    "PREEMPT = TARGET.Oust =?= true && NumJobStarts < 1\n"
)
SITE = 'MyType = "Machine"\nName = "b"\nGridResource = "kuntur b"\nRequirements = false\n'


@pytest.fixture(scope="module")
def contract():
    return Contract()


def types_of(contract):
    return {name for name in contract.document["channels"] if name.startswith("kuntur.")}


def test_the_file_is_current():
    is_current = PATH.read_bytes() == asyncapi.as_yaml()
    assert is_current, "run 'python -m kuntur_proto.asyncapi > proto/asyncapi.yaml'"


def test_the_file_is_asyncapi_and_its_references_lead_somewhere(contract):
    # These models take no enum of numbers, so the schemas are checked against their own draft.
    outline = contract.document | {"components": contract.document["components"] | {"schemas": {}}}
    AsyncAPI.model_validate(outline)
    with pytest.raises(ValueError, match="action"):
        AsyncAPI.model_validate(outline | NONSENSE)
    for schema in contract.document["components"]["schemas"].values():
        Draft7Validator.check_schema(schema)
    for reference in set(re.findall(r"\$ref: '(.*)'", PATH.read_text())):
        assert contract.resolve({"$ref": reference})


@pytest.mark.skipif(
    "ASYNCAPI_SCHEMA" not in os.environ,
    reason="set ASYNCAPI_SCHEMA to schemas/3.0.0-without-$id.json of asyncapi/spec-json-schemas",
)
def test_the_file_meets_the_official_schema(contract):
    validator = Draft7Validator(json.loads(Path(os.environ["ASYNCAPI_SCHEMA"]).read_text()))
    validator.validate(contract.document)
    assert not validator.is_valid(contract.document | NONSENSE)


def test_every_request_has_its_answers(contract):
    received = [o for o in contract.document["operations"].values() if o["action"] == "receive"]
    unanswered = {o["messages"][0]["$ref"].rpartition(".")[2] for o in received if "reply" not in o}
    assert unanswered == {
        *("AdUpdate", "Resend", "SiteNews", "Orders", "Reports", "Booted"),
        *("Demand", "Offers", "ShapeBy", "Doubt", "MakeRoom", "Questions", "Findings"),
    }, "a new request needs a row in kuntur_proto/answers.py"


def test_the_manual_has_every_event(contract):
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/events.md").read_text(), re.MULTILINE)
    named = {f"kuntur.{name}" for name in re.findall(r"`(\w+\.\w+)`", " ".join(rows))}
    assert named == types_of(contract)


@contextlib.contextmanager
def overheard(pool):
    """All that is sent to the pool's services and its user, heard with their own keys."""
    heard, loop = [], asyncio.new_event_loop()
    roles = Role.COLLECTOR, Role.NEGOTIATOR, Role.SCHEDD, Role.STARTD, Role.ROUTER
    principals = [Principal(role, default_name(pool.directory, role)) for role in roles]
    principals.append(Principal(Role.USER, pool.json("history")[0]["Owner"]))

    async def note(message):
        heard.append(message)

    async def listen(principal):
        seed = nats_server.enrol(pool.directory, principal).seed
        connection = await nats.connect(list(pool.directory.servers()), nkeys_seed_str=seed)
        subjects = [f"{inbox_prefix(principal)}.>"]
        if principal.role is Role.USER:
            subjects.append("kuntur.event.>")
        else:
            subjects += [f"kuntur.msg.{to.token}.>" for to in (principal, Address(principal.role))]
        if principal.role is Role.COLLECTOR:
            subjects.append("kuntur.msg.ads.@all.>")
        for subject in subjects:
            await connection.subscribe(subject, cb=note)
        return connection

    connections = [loop.run_until_complete(listen(principal)) for principal in principals]
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield heard
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        for connection in connections:
            loop.run_until_complete(connection.close())
        loop.close()


def provoke(pool):
    def submit(settings, program="/bin/true"):
        return pool.submit(f"executable = {program}\nrequest_disk = 1MB\n{settings}\nqueue")

    def await_event(kind):
        eventually(lambda: read(pool, "--type", kind), 90)

    def reload(text, check=True):
        (pool.directory.config_folder / "60-more.conf").write_text(text)
        pool.kuntur("config", "reload", check=check)

    script(pool, "twice", "[ -e state ] && exit 0; touch state; exit 85")
    submit("checkpoint_exit_code = 85\nshould_transfer_files = YES", "twice")
    submit("+Far = true")
    submit("universe = grid\ngrid_resource = kuntur nowhere")
    submit("cron_month = 2\ncron_day_of_month = 29\ncron_hour = 0\ncron_minute = 0")
    submit("arguments = 600\n+Pause = true", "/bin/sleep")
    submit("arguments = 600\n+Oust = true\nperiodic_remove = NumJobStarts > 1", "/bin/sleep")
    stays = submit("leave_in_queue = true")
    ruled = submit(
        "+Turn = 0\nperiodic_hold = Turn == 1\nperiodic_release = Turn == 2\nrequirements = false"
    )
    for turn, kind in ((1, "held"), (2, "released")):
        pool.kuntur("edit", ruled, "Turn", turn)
        await_event(kind)
    pool.kuntur("why", ruled)
    pool.kuntur("wait", stays)
    pool.kuntur("rm", stays)
    pool.kuntur("advertise", "-", input=SITE)
    pool.kuntur("advertise", "--withdraw", "b")
    for kind in ("suspended", "removed", "checkpointed", "route.ended"):
        await_event(kind)
    reload("SUSPEND = False\nCONTINUE = True\nCOLLECTOR.CLASSAD_LIFETIME = 1\n")
    pool.kuntur("advertise", "-", input=SITE)
    await_event("unsuspended")
    machine = default_name(pool.directory, Role.STARTD)
    pool.kuntur("drain", machine, "--fast")
    await_event("ad.changed")
    pool.kuntur("drain", machine, "--cancel")
    os.kill(pool.pid("job-router"), signal.SIGTERM)
    kill(pool, "negotiator")


@pytest.mark.timeout(600)
def test_a_pool_sends_every_event_and_only_what_is_documented(make_pool, contract):
    pool = make_pool(CONFIG)
    pool.kuntur("run", "--", "true")
    with overheard(pool) as heard:
        provoke(pool)
        with contextlib.suppress(AssertionError):
            eventually(lambda: {event["type"] for event in read(pool)} >= types_of(contract), 60)
        stored = read(pool)
    assert {event["type"] for event in stored} == types_of(contract)
    assert len(pool.kuntur("events").stdout.splitlines()) >= len(stored)
    for event in stored:
        contract.check_event(event)
    with pytest.raises(ValidationError):
        contract.check_event(stored[0] | {"data": stored[0]["data"] | {"pid": "1"}})

    verdicts = {e["type"]: v for e in stored if (v := e["data"].get("verdict"))}
    assert {kind.split(".")[2]: verdict["rule"] for kind, verdict in verdicts.items()} == {
        "deferred": "cron_minute",
        "suspended": "SUSPEND",
        "unsuspended": "CONTINUE",
        "evicted": "periodic_remove",
        "removed": "periodic_remove",
        "held": "periodic_hold",
        "released": "periodic_release",
    }
    assert verdicts["kuntur.job.held"]["place"].endswith("job.sub:4")
    assert verdicts["kuntur.job.held"]["values"] == [["Turn", "1"]]
    assert "PREEMPT" in [(event["data"].get("verdict") or {}).get("rule") for event in stored]

    asked, answered = {}, set()
    for message in heard:
        if message.subject.startswith("kuntur.event."):
            contract.operation(message.subject, json.loads(message.data))
        elif message.subject.startswith("kuntur.msg."):
            operation = contract.operation(message.subject, unpacked(message))
            assert not message.reply or "reply" in operation, operation
            asked[message.reply] = operation
    for message in heard:
        if message.data and (operation := asked.get(message.subject)):
            replies = operation["reply"]["messages"]
            assert any(contract.fits(reply, unpacked(message)) for reply in replies), operation
            answered.add(operation["messages"][0]["$ref"])
    assert len(answered) > 15


def unpacked(message):
    return as_json(msgpack.unpackb(message.data, strict_map_key=False))
