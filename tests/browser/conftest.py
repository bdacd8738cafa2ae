"""One browser and one pool for all the tests. A page that misbehaves fails its test."""

import contextlib
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import kuntur
from tests.browser.chromium import PROGRAM, chromium
from tests.conftest import LOG_FOLDERS
from tests.pool_fixture import EVERY_SERVICE, Pool
from tests.waiting import eventually

WAIT_MS = 60_000
MARKUP = "<img src=x onerror=document.title=1><b id=bold>"
MACHINE = "<i>node&amp;1"
CONFIG = f"""\
SCHEDD_NAME = main
STARTD_NAME = {MACHINE}
JOB_ROUTER_ROUTE_NAMES = Near
JOB_ROUTER_ROUTE_Near @=end
    UNIVERSE VANILLA
    REQUIREMENTS WantsRoute =?= true
    MaxJobs = 7
@end
"""
JOBS = (
    "executable = /bin/false\nqueue",
    f"executable = /bin/sleep\narguments = 999\nbatch_name = {MARKUP}\nrequest_cpus = 3\nqueue",
    "executable = /bin/echo\narguments = part-$(Step)\nrequirements = Cpus > 99\nqueue 70",
)

expect.set_options(timeout=WAIT_MS)


@pytest.fixture(scope="session")
def browser(pool):
    """It comes second: while it runs, this thread has an event loop, and can run no command."""
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    """Job 1.0 has failed, 2.0 runs, 3.0 is held, and the other 69 of its cluster are idle."""
    if not PROGRAM:
        pytest.skip("the dashboard is tested in Chromium, which is not installed")
    pool = Pool(tmp_path_factory.mktemp("browser"), EVERY_SERVICE + CONFIG)
    with contextlib.closing(pool), kuntur.SyncClient(pool.directory.path) as pool.client:
        pool.up()
        for text in JOBS:
            pool.submit(text)
        pool.kuntur("hold", "3.0", "--reason", MARKUP)
        pool.kuntur("advertise", "-", input=f'Name = "<u>site"\nGridResource = "batch {MARKUP}"')
        eventually(lambda: pool.client.history() and pool.client.count([2]).running, 120)
        pool.link = pool.kuntur("dashboard").stdout.strip()
        yield pool


@pytest.fixture
def stranger(request, browser, pool):
    """A page that has not signed in."""
    request.node.stash[LOG_FOLDERS] = [pool.directory.log_folder]
    home, faults = urlsplit(pool.link).netloc, []

    def on_console(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            faults.append(message.text)

    with contextlib.closing(browser.new_context(base_url=f"http://{home}")) as context:
        context.set_default_timeout(WAIT_MS)
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", on_console)
        page.on("request", lambda it: urlsplit(it.url).netloc == home or faults.append(it.url))
        yield page
    assert faults == []


@pytest.fixture
def page(stranger, pool):
    stranger.goto(pool.link)
    return stranger


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and PROGRAM:
        report.outcome, report.longrepr = "failed", f"skipped with a browser: {report.longrepr}"
    return report
