"""Real hooks, run by real deputies, without a router around them."""

import asyncio
import shutil
import tempfile
from pathlib import Path

import pytest

from kuntur_bus.service import Shell
from kuntur_classad import ClassAd, Expr
from kuntur_config import load_files
from kuntur_job_router.accounts import Accounts
from kuntur_job_router.hooks import Hooks
from kuntur_pool.directory import account_name

ROUTE = '[ name = "Locality" ]'


def job(**attributes):
    usual = {"Owner": account_name(), "ClusterId": 7, "ProcId": 0, "Cmd": "/bin/true"}
    return ClassAd(usual | {"Requirements": Expr("Memory > 100")} | attributes)


class Bench:
    def __init__(self, folder, runner, accounts):
        self.folder, self.run, self.accounts = folder, runner.run, accounts

    def script(self, name, body):
        path = self.folder / name
        path.write_text(f"#!/bin/sh\ncd {self.folder}\n{body}\n")
        path.chmod(0o755)
        return path

    def config(self, text):
        (self.folder / "site.conf").write_text(text)
        return load_files([self.folder / "site.conf"], environ={})

    def hooks(self, knobs="", **bodies):
        """Each further argument is the end of a knob of the keyword K, and a shell script."""
        lines = [f"K_HOOK_{name} = {self.script(name, body)}" for name, body in bodies.items()]
        text = "\n".join(["JOB_ROUTER_HOOK_KEYWORD = K", *lines, knobs])
        return Hooks(self.config(text), self.accounts)

    def translate(self, body, ad=None, knobs=""):
        return self.run(self.hooks(knobs, TRANSLATE_JOB=body).translate(ad or job(), ROUTE))


@pytest.fixture(scope="package")
def _deputies():
    async def attend(ready):
        async with asyncio.TaskGroup() as tasks:
            shell = Shell(None, tasks)
            ready.set_result((shell, accounts := Accounts(shell)))
            await shell.stopping.wait()
            accounts.stop()
            shell.cancel_tasks()

    with asyncio.Runner() as runner:
        loop = runner.get_loop()
        attending = loop.create_task(attend(ready := loop.create_future()))
        shell, accounts = loop.run_until_complete(ready)
        yield runner, accounts
        shell.stopping.set()
        loop.run_until_complete(attending)


@pytest.fixture
def bench(_deputies):
    folder = Path(tempfile.mkdtemp())  # other accounts cannot enter pytest's own
    folder.chmod(0o1777)
    yield Bench(folder, *_deputies)
    shutil.rmtree(folder)
