"""One pool that root has started, with users of both kinds of account and a node.

The local users are accounts that every Linux has, so none is made. Commands run as root with a
user's ticket, which is all that the pool knows of a caller. So the client's own checks of files
pass, and what is refused is refused by the pool.
"""

import asyncio
import contextlib
import copy
import json
import os
import pwd
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from kuntur_bus.connection import Bus
from kuntur_pool.tickets import read_ticket
from kuntur_proto.subjects import Address, Role
from tests.conftest import LOG_FOLDERS
from tests.pool_fixture import WITH_ROUTER, Pool
from tests.waiting import eventually

LOCAL, OTHER_LOCAL = "nobody", "daemon"
SCHEDD = Address(Role.SCHEDD, "main")
SECRET = "only-for-the-services"
CONFIG = f"{WITH_ROUTER}SCHEDD_NAME = main\nSTARTD_NAME = honest\n"


class SharedPool(Pool):
    def user(self, name, *options):
        """The pool as that user has it: with their ticket, and a folder that is theirs alone."""
        user = copy.copy(self)
        user.name, user.ticket = name, self.work / f"{name}.json"
        self.kuntur("user", "add", name, "-o", user.ticket, *options)
        user.uid = self.uid_of(name) or pwd.getpwnam(name).pw_uid
        user.environ = self.environ | {"KUNTUR_POOL": str(user.ticket)}
        user.work = self.work / name
        user.work.mkdir(0o700, exist_ok=True)
        os.chown(user.work, user.uid, -1)
        return user

    def uid_of(self, name):
        return next(row["uid"] for row in self.json("user", "list") if row["name"] == name)

    def node(self, name, *options):
        self.kuntur("node", "add", name, "-o", ticket := self.work / f"{name}.json", *options)
        return ticket

    @contextlib.contextmanager
    def without_root(self, service, name, uid=900):
        """A node that may read this Python wherever that is, and has no other privilege."""
        (home := self.work / name).mkdir()
        self.kuntur("node", "add", name, "--service", service, "-o", home, "--owner", uid)
        os.chown(home, uid, uid)
        (home / "config.d").symlink_to(self.directory.config_folder)
        rights = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        command = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups", *rights]
        command += [sys.executable, "-m", "kuntur_cli", "serve", service]
        with subprocess.Popen(command, env=self.environ | {"KUNTUR_POOL": str(home)}) as process:
            try:
                yield
            finally:
                process.terminate()

    def queue(self, body, settings=""):
        """Submits a shell script, and returns the job's id."""
        path = self.work / f"script{len(list(self.work.glob('script*')))}"
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        text = f"executable = {path}\nrequest_disk = 1MB\n{settings}\nqueue\n"
        return f"{self.submit(text)}.0"

    def sh(self, body):
        """Runs a script as a job, and returns its output."""
        self.kuntur("wait", self.queue(body, "output = said"))
        return (self.work / "said").read_text()

    def job(self, id):
        queued = self.kuntur("q", id, "--json", check=False).stdout
        return (json.loads(queued or "[]") or self.json("history", id))[0]

    def held(self, id):
        return eventually(lambda: self.job(id).get("HoldReason"), 90)


@contextlib.contextmanager
def shared_pool(config, **programs):
    if os.geteuid():
        pytest.skip("only root can run a pool of many users")
    # Other accounts cannot enter pytest's own folders.
    folder = Path(tempfile.mkdtemp(prefix="kuntur-"))
    try:
        folder.chmod(0o755)
        with contextlib.closing(SharedPool(folder, config)) as pool:
            for name, text in programs.items():
                (pool.directory.path / name).write_text(text)
                (pool.directory.path / name).chmod(0o755)
            pool.environ["POOL_SECRET"] = SECRET
            pool.environ["XDG_STATE_HOME"] = str(folder / "state")
            pool.kuntur("up", "--detach")
            del pool.environ["POOL_SECRET"]
            yield pool
    finally:
        shutil.rmtree(folder)


@pytest.fixture(scope="package")
def _site(nats_program):
    with shared_pool(CONFIG) as pool:
        pool.users = {name: pool.user(name) for name in (LOCAL, OTHER_LOCAL, "ann", "bob")}
        yield pool


@pytest.fixture
def site(request, _site):
    request.node.stash.setdefault(LOG_FOLDERS, []).append(_site.directory.log_folder)
    return _site


@pytest.fixture
def ann(site):
    return site.users["ann"]


@pytest.fixture
def bob(site):
    return site.users["bob"]


@pytest.fixture
def local(site):
    return site.users[LOCAL]


@contextlib.asynccontextmanager
async def bus_of(path, **changes):
    """With a ticket's key, and whatever its holder chooses to claim."""
    ticket = read_ticket(path)
    bus = await Bus.connect(ticket.servers, replace(ticket.credentials[0], **changes))
    try:
        yield bus
    finally:
        await bus.close()


def ask(path, to, request, answers, timeout_s=30, **changes):
    async def exchange():
        async with bus_of(path, **changes) as bus:
            return await bus.request_any(to, request, answers, timeout_s)

    return asyncio.run(exchange())
