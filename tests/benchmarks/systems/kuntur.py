"""Kuntur as `kuntur up` starts it, with every service, on a machine without containers."""

import asyncio
import contextlib
import sys
import threading
import time
import warnings
from datetime import datetime

import psutil

import kuntur
from kuntur_bus.feeds import RETRY_S
from tests import pool_fixture
from tests.benchmarks.machines import Machines
from tests.benchmarks.rows import BARE_IMPORT, IMPORT, KUNTUR
from tests.benchmarks.systems.pool import Pool
from tests.benchmarks.watching import PATIENCE_S, frozen, settle, until

COMMAND = str(pool_fixture.KUNTUR)


class Kuntur(Pool):
    NAME = KUNTUR
    SUBMIT = (COMMAND, "submit")
    LIST = (COMMAND, "q", "--attributes", "ClusterId,ProcId,JobStatus")
    LONG = (COMMAND, "q", "--long")
    YARDSTICKS = (
        (IMPORT, (sys.executable, "-c", "import nats")),
        (
            BARE_IMPORT,
            (sys.executable, "-c", "import sys; sys.modules['aiohttp'] = None; import nats"),
        ),
    )

    def __init__(self, folder, setup):
        config = pool_fixture.EVERY_SERVICE + setup.machine + setup.config
        self._pool = pool = pool_fixture.Pool(folder, config)
        self.home, self.work, self.environ = pool.directory.path, pool.work, pool.environ
        self.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed Kuntur has its bytecode.
        self._undo = contextlib.ExitStack()
        self._undo.callback(pool.close)

    def start(self):
        self.run(COMMAND, "up", "--detach")
        self.root = psutil.Process(self._pool.directory.roster().supervisor.pid)
        self._client = self._undo.enter_context(kuntur.SyncClient(self.home, patience_s=PATIENCE_S))
        # A patient client would pause between its tries.
        self._hasty = self._undo.enter_context(kuntur.SyncClient(self.home, patience_s=0))

    def close(self):
        self._undo.close()

    def service(self, name):
        living = self._pool.directory.roster().living()
        return next((psutil.Process(m.process.pid) for m in living if m.service == name), None)

    def startup(self, row):
        if row == "q":
            return COMMAND, "q"
        self.run(COMMAND, "shims", "shims")
        return (str(self.work / "shims/condor_q"),)

    def submit(self, text):
        with contextlib.chdir(self.work), warnings.catch_warnings(action="ignore"):
            began = time.time()
            self._client.submit(text=text)
        return began

    def count_jobs(self):
        with contextlib.suppress(kuntur.UnavailableError):
            return _total(self._hasty)

    def query(self, constraint):
        began = time.perf_counter()
        ads = self._client.ads("Machine", constraint=constraint, attributes=["Name"])
        names = [ad["Name"] for ad in ads]
        return time.perf_counter() - began, names

    def advertise(self, slots):
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self._undo.callback(self._loop.close)
        self._undo.callback(thread.join)
        self._undo.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        self._machines = Machines(self._pool.directory, slots)
        self._await(self._machines.connect())
        self._undo.callback(lambda: self._await(self._machines.close()))
        began = time.time()
        self._await(self._machines.advertise())
        self._confirm_at = time.monotonic() + RETRY_S
        return began

    def match(self, file, count):
        """The negotiator is stopped while the jobs are submitted, and then finds them waiting."""
        time.sleep(max(0, self._confirm_at - time.monotonic()))
        self._await(self._machines.advertise())
        settle(self.root)
        with frozen([self.service("negotiator")]):
            self.run(*self.SUBMIT, file)
            settle(self.root)
            began = time.time()
        claims = self._machines.claims
        until(lambda: len({c.job["ProcId"] for c in claims}) >= count, "the matches", 0.1)
        # A claim that is not answered is made again, so a job may have several.
        placed, offers = {}, 0
        while len(placed) < count:
            placed.setdefault(claims[offers].job["ProcId"], claims[offers].slot)
            offers += 1

        def last_offer():
            events = [event for _, event in self._client.events(types=["match.made"])]
            return events[offers - 1 :]

        ended = datetime.fromisoformat(until(last_offer, "the matches' events", 0.1)[0].time)
        return ended.timestamp() - began, placed

    def route(self, text, count):
        """Copies come in batches, so routing counts from the submission."""
        wanted = _total(self._client) + 2 * count
        began = self.submit(text)
        pause_s = 0.001 if count == 1 else 0.01
        until(lambda: _total(self._client) >= wanted, "the copies", pause_s)
        return began, began, time.time()

    def _await(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(PATIENCE_S)


def _total(client):
    return sum(queued.total for queued in client.summary().owners.values())
