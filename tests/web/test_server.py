"""The dashboard of a real pool, asked over HTTP. tests/browser has its pages."""

import asyncio
import contextlib
import socket

import pytest

import kuntur
from kuntur.tools import ToolClient
from tests.pool_fixture import Pool
from tests.waiting import eventually
from tests.web.visitor import Visitor

CONFIG = "DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD STARTD WEB\nSCHEDD_NAME = main\n"
JOBS = (
    "executable = /bin/sh\narguments = \"-c 'exit $(code)'\"\nqueue code in (0, 0, 3)",
    "executable = /bin/echo\nbatch_name = Größe\narguments = part-$(Step)\n"
    "requirements = Cpus > 99\nqueue 2500",
    "executable = /bin/true\nhold = true\nenvironment = KEY=sesame\nrequest_cpus = 2\nqueue 2",
)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with contextlib.closing(Pool(tmp_path_factory.mktemp("web"), CONFIG)) as pool:
        pool.started = pool.kuntur("up", "--detach")
        for text in JOBS:
            pool.submit(text)
        pool.kuntur("hold", "2.2400", "--reason", "awaits the Licence")
        eventually(lambda: len(pool.json("history")) == 3)
        yield pool


@pytest.fixture
def stranger(pool):
    return Visitor(pool.kuntur("dashboard").stdout)


@pytest.fixture
def visitor(stranger):
    return stranger.sign_in()


def pages(visitor, **query):
    onward = {}
    while onward is not None:
        page = visitor.ask("jobs", **query, **onward)
        yield [f"{job['ClusterId']}.{job['ProcId']}" for job in page["jobs"]]
        onward = page["next"]


def test_up_says_where_it_is_and_keeps_the_token_to_itself(pool, stranger):
    assert stranger.place.startswith("127.0.0.1:")
    assert f"dashboard is at http://{stranger.place}/;" in pool.started.stderr
    assert stranger.token not in pool.started.stdout + pool.started.stderr
    assert "web" in [process["service"] for process in pool.json("ps")]
    assert [one["state"] for one in pool.json("status", "--services", "web")] == ["active"]
    assert (pool.directory.state_folder / "dashboard-token.json").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "path", ["", "?token=", "?token=wrong", "?token=%C3%A9", "api/jobs", "static/app.js", "nothing"]
)
def test_nothing_is_shown_without_the_token(stranger, path):
    answer = stranger.get(path)
    assert answer.status == 401
    assert "Set-Cookie" not in answer.headers
    assert "default-src 'none'" in answer.headers["Content-Security-Policy"]


def test_the_token_is_exchanged_for_a_cookie_and_never_logged(pool, stranger):
    answer = stranger.get(f"?token={stranger.token}")
    assert (answer.status, answer.headers["Location"]) == (303, "./")
    cookie, *flags = answer.headers["Set-Cookie"].split("; ")
    assert {"HttpOnly", "SameSite=Lax"} <= set(flags)
    assert stranger.token not in cookie
    assert stranger.get("api/health", Cookie=cookie).status == 200
    assert stranger.get("api/health", Cookie=cookie[:-1]).status == 401
    host, port = stranger.place.split(":")
    with socket.create_connection((host, int(port)), 30) as line:
        line.sendall(f"GET /?token={stranger.token} mistyped\r\n\r\n".encode())
        assert b" 400 " in line.recv(100)
    assert stranger.token not in pool.directory.log_file("web").read_text()


def test_neither_it_nor_its_credentials_can_change_anything(pool, visitor):
    assert visitor.get("api/jobs", "POST").status == 405

    async def try_changes():
        ticket = pool.directory.state_folder / "web.pool/ticket.json"
        async with ToolClient(ticket) as client:
            assert len(await client.queue([3])) == 2
            for change in (
                lambda: client.act("remove", [3]),
                lambda: client.edit([3], {"Colour": "1"}),
                lambda: client.submit(executable="/bin/true"),
                lambda: client.set_priority("anyone", factor=1),
                lambda: client.withdraw("anywhere"),
            ):
                with pytest.raises(kuntur.RefusedError, match="cannot read this message"):
                    await change()

    asyncio.run(try_changes())


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"status": "held"}, "2.2400 3.0 3.1"),
        ({"text": "PART-2499"}, "2.2499"),
        ({"text": "the licence"}, "2.2400"),
        ({"text": "GRÖSSE", "status": "held"}, "2.2400"),
        ({"text": "3"}, "3.0 3.1"),
        ({"text": " 2.17 "}, "2.17"),
        ({"text": '") || true || ("'}, ""),
        ({"constraint": "RequestCpus == 2 // both"}, "3.0 3.1"),
        ({"owner": "nobody-here"}, ""),
        ({"owner": '"', "constraint": "true"}, ""),
        ({"owner": "nobody-here", "text": "3"}, ""),
        ({"in": "history", "status": "failed"}, "1.2"),
        ({"in": "history", "text": "EXIT", "status": "succeeded"}, "1.0 1.1"),
        ({"in": "history", "text": "SLOT1_"}, "1.0 1.1 1.2"),
        ({"in": "history", "text": "/Bin/sh"}, "1.0 1.1 1.2"),
        ({"in": "history", "text": "ExitCode"}, ""),
        ({"in": "history", "status": "removed"}, ""),
    ],
)
def test_search(visitor, query, found):
    assert sorted(id for page in pages(visitor, **query) for id in page) == found.split()


def test_environments_can_neither_be_seen_nor_searched(pool, visitor):
    assert "sesame" in pool.json("q", "3.0")[0]["Environment"]
    assert "sesame" not in str(visitor.ask("job", schedd="main", id="3.0")["ad"])
    assert not any(pages(visitor, constraint='regexp("sesame", Environment)'))


def test_pages_have_each_job_once_and_counts_are_of_the_whole_queue(visitor):
    found = list(pages(visitor, text="part-1"))
    assert max(map(len, found)) == 50
    wanted = [f"2.{proc}" for proc in range(2500) if str(proc).startswith("1")]
    assert [id for page in found for id in page] == wanted
    assert visitor.ask("jobs")["counts"] == {"idle": 2499, "running": 0, "held": 3, "total": 2502}


def test_history_is_paged_and_finished_jobs_are_counted(pool):
    async def read():
        async with kuntur.Client(pool.directory.path) as client:
            first = await client.search(history=True, limit=2)
            rest = await client.search(history=True, cursor=first.cursor)
            return first.ads + rest.ads, await client.history(), await client.summary()

    paged, whole, summary = asyncio.run(read())
    assert paged == whole
    assert summary.finished == 3


@pytest.mark.parametrize(
    ("view", "query", "said"),
    [
        ("jobs", {"constraint": "Owner =="}, "<constraint>:1"),
        ("jobs", {"status": "asleep"}, "'asleep' is not a job's status"),
        ("jobs", {"cursor": "x"}, "not a cursor"),
        ("jobs", {"schedd": "other"}, "no schedd named 'other'"),
        ("job", {"schedd": "main", "id": "9.9"}, "no job 9.9"),
        ("timeline", {"schedd": "main", "id": "x"}, "no job x"),
    ],
)
def test_a_bad_question_is_told_what_is_wrong(visitor, view, query, said):
    assert said in visitor.ask(view, **query)["error"]


def test_a_finished_job_has_its_timeline(visitor):
    found = visitor.ask("timeline", schedd="main", id="1.2")
    steps = [event["type"].removeprefix("job.") for event in found["events"]]
    assert (steps, found["partial"]) == (["submitted", "matched", "started", "finished"], False)


def test_an_address_in_use_is_named(pool, stranger):
    environ = pool.environ | {"_CONDOR_WEB_LISTEN": stranger.place}
    second = pool.spawn("serve", "web", env=environ)
    assert f"cannot listen at {stranger.place}: Address already in use" in second.communicate()[1]
    assert second.returncode == 1


@pytest.mark.parametrize("line", ["WEB_LISTEN = a:b", "WEB_URL = example.org"])
def test_a_bad_knob_is_found_by_config_check(pool, line):
    (pool.work / "web.conf").write_text(line)
    done = pool.kuntur("config", "check", "web.conf", check=False)
    assert done.returncode == 1
    assert "web.conf:1" in done.stdout + done.stderr
