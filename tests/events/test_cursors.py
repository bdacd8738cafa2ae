"""Reading with a cursor: all of it and in order, or an error."""

import asyncio
import json
import select
import shutil
import subprocess
import sys
from collections import defaultdict

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_bus.events import EventBatch
from kuntur_bus.shelf import Bounds
from kuntur_collector.reader import EventReader
from kuntur_proto.events import AdArrived, JobSubmitted, ReadEvents, make_event
from kuntur_proto.jobs import JobId
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.wire import encode
from kuntur_schedd.outbox import EVENTS, Notice, Outbox
from tests.events.reading import read
from tests.pool_fixture import ROOT
from tests.services.jobs import kill
from tests.waiting import eventually

TRUE = "executable = /bin/true\nrequest_disk = 1MB\n"


class Stream:
    """Batches of three events, whose ids count up."""

    def __init__(self, batches, at=1000.0):
        self.first, self.batches, source = 1, {}, Principal(Role.COLLECTOR, "pool")
        for n in range(batches):
            events = [
                make_event(source, str(3 * n + i), at + n, "a", AdArrived("")) for i in range(3)
            ]
            self.batches[n + 1] = encode(EventBatch(at + n, 0, events))

    async def bounds(self):
        return Bounds(self.first, len(self.batches))

    async def read(self, numbers):
        return [self.batches.get(n) if n >= self.first else None for n in numbers]

    def everything(self, **start):
        page = asyncio.run(EventReader(self).read(ReadEvents(**start)))
        found = [(cursor, int(event.id)) for cursor, event in page.events]
        return found if page.caught_up else found + self.everything(cursor=page.cursor)


def test_every_cursor_resumes_just_after_its_event():
    stream = Stream(20)
    everything = stream.everything(since=0)
    assert [id for _, id in everything] == list(range(60))
    for cursor, id in everything:
        assert stream.everything(cursor=cursor) == everything[id + 1 :]
    assert stream.everything(since=1018) == everything[54:]


@pytest.mark.parametrize("first", [3, 6])
def test_a_cursor_is_refused_exactly_if_an_event_after_it_has_expired(first):
    stream = Stream(5)
    everything, stream.first = stream.everything(since=0), first
    for cursor, id in everything:
        if id + 1 < 3 * (first - 1):
            with pytest.raises(RefusedError, match="EVENT_RETENTION"):
                stream.everything(cursor=cursor)
        else:
            assert stream.everything(cursor=cursor) == everything[id + 1 :]


@pytest.mark.parametrize("batches", [0, 2, 9])
def test_no_cursor_of_another_stream_is_taken(batches):
    for cursor, _ in Stream(4).everything(since=0):
        with pytest.raises(RefusedError, match="another pool's"):
            Stream(batches, at=2000.0).everything(cursor=cursor)


def test_a_new_queue_takes_no_event_of_an_old_one_for_its_own():
    old, new = (Notice(1, at, "ann", JobId(1, 0), JobSubmitted()) for at in (1e9, 1e9 + 0.001))
    outbox = Outbox()
    outbox.add(EVENTS, new)
    assert (outbox.number_of(old.event_id), outbox.number_of(new.event_id)) == (0, 1)


@pytest.mark.timeout(400)
def test_a_reader_gets_every_event_while_it_and_the_services_are_killed(make_pool):
    pool, count = make_pool(), 300
    stuck = pool.spawn("events", "--follow", "--json", "--since", "start")  # Nobody reads its pipe.
    cluster = pool.submit(f"{TRUE}queue {count}")
    got = []

    def follow(until, victim=None):
        since = got[-1]["cursor"] if got else "start"
        reader = pool.spawn("events", "--follow", "--json", "--since", since)
        for lines, line in enumerate(reader.stdout):
            got.append(json.loads(line))
            if victim and not lines:
                kill(pool, victim)
            if until():
                break
        assert reader.poll() is None, reader.stderr.read()
        reader.kill()

    def finished():
        return len({event["id"] for event in got if event["type"] == "kuntur.job.finished"})

    for turn, victim in enumerate(("schedd", "nats", "collector"), 1):
        follow(lambda turn=turn: finished() >= turn * count // 4, victim)
    follow(lambda: finished() == count)

    assert got == read(pool)[: len(got)]
    first_seen, stories = {}, defaultdict(list)
    for event in got:
        del event["cursor"]
        assert first_seen.setdefault(event["id"], event) == event
    for event in first_seen.values():
        if event["type"].startswith("kuntur.job.") and event["subject"] != str(cluster):
            stories[event["data"]["proc"]].append(event["type"].split(".")[2])
    assert len(stories) == count
    for story in stories.values():
        assert story == ["matched", "evicted"] * (len(story) // 2 - 1) + [
            "matched",
            "started",
            "finished",
        ]
    assert stuck.poll() is None
    assert [json.loads(stuck.stdout.readline())["id"] for _ in got] == [
        event["id"] for event in got
    ]
    stuck.kill()


def test_cursors_and_ids_do_not_outlive_their_events(make_pool):
    pool = make_pool()
    pool.kuntur("wait", pool.submit(f"{TRUE}queue"))
    before = read(pool)
    pool.kuntur("down")
    (queue,) = pool.directory.path.rglob("KUNTUR_QUEUE_*")
    for stream in queue.parent.iterdir():
        if stream.name != "KUNTUR_EVENTS":
            shutil.rmtree(stream)
    shutil.rmtree(pool.directory.state_folder)
    pool.up()
    pool.kuntur("wait", pool.submit(f"{TRUE}queue"))
    after = read(pool, "--since", before[-1]["cursor"], "--job", "1")
    assert [e["type"].split(".")[2] for e in after] == [
        "submitted",
        "matched",
        "started",
        "finished",
    ]
    assert not {event["id"] for event in before} & {event["id"] for event in after}

    (pool.directory.config_folder / "60-brief.conf").write_text("EVENT_RETENTION = 1\n")
    pool.kuntur("config", "reload")
    eventually(lambda: not read(pool))
    refused = pool.kuntur("events", "--since", before[-1]["cursor"], check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "EVENT_RETENTION" in refused.stderr


def test_a_restore_keeps_earlier_cursors_refuses_later_ones_and_reuses_no_id(make_pool):
    pool = make_pool()

    def finish():
        cluster = pool.submit(f"{TRUE}queue")
        return eventually(lambda: read(pool, "--job", cluster, "--type", "finished"), 90)[0]

    kept = finish()
    pool.kuntur("backup", "saved")
    undone = finish()
    before = {(event["source"], event["id"]): event["time"] for event in read(pool)}
    pool.kuntur("down")
    pool.kuntur("restore", "saved", "--force")
    pool.up()
    new = finish()

    assert read(pool, "--since", kept["cursor"], "--type", "finished")[-1] == new
    for event in read(pool):
        assert event["id"] != undone["id"]
        assert before.get((event["source"], event["id"]), event["time"]) == event["time"]
    refused = pool.kuntur("events", "--since", undone["cursor"], check=False)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "restored" in refused.stderr


def test_the_example_subscribes_with_a_users_ticket_and_nats_alone(make_pool):
    pool, example = make_pool(), ROOT / "examples/subscribe.py"
    assert "import kuntur" not in example.read_text()
    pool.kuntur("user", "add", "ann")
    command = [sys.executable, example, pool.work / "ann.json", "kuntur.event.job.*.submitted"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as subscriber:

        def heard():
            pool.submit(f"{TRUE}hold = true\nqueue 2")
            return select.select([subscriber.stdout], [], [], 1)[0]

        try:
            eventually(heard, 60)
            event = json.loads(subscriber.stdout.readline())
        finally:
            subscriber.kill()
    assert (event["type"], event["data"]["held"]) == ("kuntur.job.submitted", 2)
