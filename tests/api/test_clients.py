"""The clients against a pool, from scripts, threads and running event loops."""

import asyncio
import gc
import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import kuntur
from tests.pool_fixture import ROOT
from tests.waiting import eventually

SLEEP = {"executable": "/bin/sleep", "arguments": [600]}


def resources():
    threads = [thread for thread in threading.enumerate() if thread.name == "kuntur"]
    return len(threads), len(psutil.Process().net_connections())


def test_wait_says_how_each_job_ended(client):
    scripts = ["exit 0", "exit 3", "kill -9 $$"]
    items = [{"shell": script} for script in scripts] + [{"shell": "true", "hold": True}] * 2
    cluster = client.submit(items=items)
    client.act("remove", f"{cluster.id}.4", reason="not needed")
    calls = []
    result = cluster.wait(progress=lambda tally: calls.append((tally, cluster.count())))
    assert [(job.state, job.exit_code, job.exit_signal) for job in result.jobs] == [
        ("succeeded", 0, None),
        ("failed", 3, None),
        ("failed", None, 9),
        ("held", None, None),
        ("removed", None, None),
    ]
    assert not result
    assert f"job {cluster.id}.4 was removed: not needed" in repr(result)
    assert str(calls[-1][0]) == "1 succeeded, 2 failed, 1 removed, 1 held"
    assert [job["ProcId"] for job in client.cluster(cluster.id).jobs()] == [0, 1, 2, 3, 4]


def test_wait_fetches_what_is_spooled(client):
    cluster = client.submit(executable="/bin/echo", arguments=["$$(x)"], output="o", spool=True)
    assert list(client.progress(cluster.id))[-1].succeeded == 1
    assert not Path("o").exists()
    assert cluster.wait()
    assert Path("o").read_text() == "$$(x)\n"


def test_timeout_and_ctrl_c_end_a_wait_inside_a_running_loop(client):
    async def cell():
        cluster = client.submit(**SLEEP)
        with pytest.raises(kuntur.WaitTimeoutError, match=r"after 0\.1 s") as caught:
            cluster.wait(timeout_s=0.1)
        assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
        ctrl_c = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            cluster.wait(progress=lambda _: ctrl_c.ident or ctrl_c.start())
        assert cluster.remove().changed == 1
        return cluster.wait()

    loop = asyncio.new_event_loop()  # as in a notebook, it leaves SIGINT alone
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        assert loop.run_until_complete(cell()).jobs[0].state == "removed"
    finally:
        signal.signal(signal.SIGINT, previous)
        loop.close()


def test_threads_share_a_client_which_leaves_nothing_open(client):
    before = resources()
    with kuntur.SyncClient() as shared, ThreadPoolExecutor(4) as threads:
        results = threads.map(lambda n: shared.submit(shell=f"exit {n}").wait(), range(4))
        assert [result.jobs[0].exit_code for result in results] == [0, 1, 2, 3]
        unfinished = shared.events()
        next(unfinished)
    assert resources() == before
    assert shared.ads("Scheduler")  # a closed client connects again
    shared = unfinished = None
    gc.collect()
    eventually(lambda: resources() == before)


def test_close_ends_the_calls_of_other_threads(client):
    cluster, waits = client.submit(**SLEEP), threading.Event()
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(cluster.wait, progress=lambda _: waits.set())
        waits.wait()
        client.close()
        assert isinstance(waiting.exception(), kuntur.OutcomeUnknownError)
    cluster.remove()


def test_forked_child_and_unclosed_client_end_quietly(client):
    script = """import gc, os, kuntur
client = kuntur.SyncClient()
client.queue()
if os.fork():
    os.wait()
print(len(client.ads("Scheduler")), flush=True)
gc.collect()"""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", script]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("1\n1\n", "")


def test_edit_takes_values_and_rules(client):
    cluster = client.submit(**SLEEP, hold=True)
    cluster.edit({"Note": 'a "b" $$(c)', "RequestMemory": "1GB", "Twice": kuntur.Raw("2 * 3")})
    [job] = client.queue(cluster.id)
    assert (job["RequestMemory"], job["Twice"]) == (1024, 6)
    assert job["Note"] == 'a "b" $$(DOLLARDOLLAR)(c)'


def test_errors_have_one_root(client, tmp_path):
    attempts = [
        (kuntur.InputError, lambda: client.submit(**SLEEP, request_cups=8)),
        (kuntur.InputError, lambda: client.queue(12.10)),
        (kuntur.InputError, lambda: client.act("pause", 1)),
        (kuntur.InputError, lambda: next(client.events(types=["hold"]))),
        (kuntur.RefusedError, lambda: client.cluster(10**6)),
        (kuntur.UnavailableError, lambda: kuntur.SyncClient(tmp_path / "nowhere").queue()),
    ]
    for kind, attempt in attempts:
        with pytest.raises(kuntur.KunturError) as caught:
            attempt()
        assert type(caught.value) is kind


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda client: client.queue("JobStatus == 5"), "constraint="),
        (lambda client: client.act("remove", None, constraint="false"), "not None"),
        (lambda client: client.wait(client.submit(**SLEEP, hold=True)), r"its \.id"),
        (lambda client: client.queue(constraint=True), "constraint must be a string"),
        (lambda client: client.history(limit=-1), "limit must be a whole number"),
        (lambda client: client.ads(attributes=[1]), "one of attributes must be a string"),
        (lambda client: client.cluster("1.0"), "id must be a whole number"),
        (lambda client: client.wait(1, timeout_s="1"), "timeout_s must be a number"),
        (lambda client: client.act("hold", 1, reason=None), "reason must be a string"),
        (lambda client: next(client.events(since="start")), "since must be a number"),
        (lambda client: next(client.events(cursor=3)), "cursor must be a string"),
        (lambda client: kuntur.SyncClient(patience_s=None), "patience_s must be a number"),
    ],
)
def test_a_wrong_argument_is_named(client, call, words):
    with pytest.raises(kuntur.InputError, match=words):
        call(client)


def test_hold_notices_resume_and_drop_repeats(client):
    def notices():
        command = [sys.executable, ROOT / "examples/hold_notices.py", "state", "--once"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def hold(reason):
        cluster = client.submit(**SLEEP)
        cluster.hold(reason)
        next(cluster.events(types=["held"], follow=True))
        return cluster.id

    first = hold("first reason")
    assert f"'kuntur release {first}.0' lets it run" in notices()
    hold("second reason")
    # From an earlier cursor, the first hold comes again.
    state = json.loads(Path("state").read_text()) | {"cursor": next(client.events())[0]}
    Path("state").write_text(json.dumps(state))
    said = notices()
    assert "second reason" in said
    assert "first reason" not in said
    assert notices() == ""
    mixed = client.submit(**SLEEP, hold=kuntur.Raw("$(Process) == 1"), count=2)
    next(mixed.events(follow=True))
    heading, why, *_ = notices().splitlines()
    assert f"1 in cluster {mixed.id} of" in heading
    assert f"Job {mixed.id}.1 is held: submitted on hold" in why
    mixed.remove()
