"""Throwaway pools of real processes, driven as a user would drive them."""

import contextlib
import io
import json
import os
import re
import subprocess
import sys
import time
import warnings
from pathlib import Path
from unittest import mock

from kuntur_cli import condor
from kuntur_cli.main import main
from kuntur_pool import nats_server, supervisor
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.logs import Log
from kuntur_pool.roster import NATS, Member, Process, Roster
from tests.waiting import eventually

ROOT = Path(__file__).parent.parent
KUNTUR = Path(sys.executable).with_name("kuntur")
MACHINE = "NUM_CPUS = 4\nMEMORY = 4096\nDOCKER =\nSINGULARITY =\n"
NO_ROUTER = "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD\n"
"""For a pool whose configuration mentions neither JOB_ROUTER nor DAEMON_LIST."""
WITH_ROUTER = NO_ROUTER.replace("\n", " JOB_ROUTER\n")
"""For any other, short of EVERY_SERVICE: few tests have a use for the dashboard."""
EVERY_SERVICE = "# DAEMON_LIST has its default.\n"
COMMAND_S = 120
NOT_BRIEF = ("up", "down", "serve", "run", "wait", "tail")
_PYTHONPATH = os.environ.get("PYTHONPATH")


def command(args, cwd, environ, check=True, input=None, in_process=True):
    """`in_process` runs a brief one in the test's own interpreter, at a small part of the cost."""
    has_plugins = environ.get("PYTHONPATH") != _PYTHONPATH
    run = _call if in_process and args[0] not in NOT_BRIEF and not has_plugins else _run
    done = run([*map(str, args)], cwd, environ, input or "")
    report = f"kuntur {args} exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    assert not check or done.returncode == 0, report
    return done


def _run(argv, cwd, environ, input):
    options = {"capture_output": True, "text": True, "timeout": COMMAND_S}
    return subprocess.run([KUNTUR, *argv], cwd=cwd, env=environ, input=input, **options)


def _call(argv, cwd, environ, input, main=main):
    stdin, *outputs = (io.TextIOWrapper(io.BytesIO(b)) for b in (input.encode(), b"", b""))
    with (
        mock.patch.multiple(sys, stdin=stdin, stdout=outputs[0], stderr=outputs[1]),
        mock.patch.dict(os.environ, environ, clear=True),
        contextlib.chdir(cwd),
        warnings.catch_warnings(),
    ):
        try:
            status = main(argv)
        except SystemExit as leaving:
            status = leaving.code
    said = (stream.detach().getvalue().decode() for stream in outputs)
    return subprocess.CompletedProcess(argv, status, *said)


class Pool:
    """A pool's directory and a folder to submit from. Nothing runs before `up`."""

    def __init__(self, folder, config_text="", *, in_process=True):
        self._in_process = in_process
        self.directory = PoolDirectory(folder / "pool")
        self.work = folder / "work"
        self.work.mkdir(parents=True)
        self.directory.create()
        routes = re.search("JOB_ROUTER|DAEMON_LIST", config_text, re.IGNORECASE)
        services = "" if EVERY_SERVICE in config_text else WITH_ROUTER if routes else NO_ROUTER
        machine = MACHINE + services
        (self.directory.config_folder / "00-machine.conf").write_text(machine)
        (self.directory.config_folder / "50-test.conf").write_text(config_text)
        self.environ = {**os.environ, "KUNTUR_POOL": str(self.directory.path)}
        self._spawned = []

    def up(self):
        supervisor.up(self.directory, detach=True)
        return self

    def kuntur(self, *args, check=True, input=None):
        return command(args, self.work, self.environ, check, input, self._in_process)

    def condor(self, *args, check=True, input=""):
        """One of HTCondor's commands, in the test's own interpreter."""
        done = _call([*map(str, args)], self.work, self.environ, input, condor.main)
        assert not check or done.returncode == 0, f"{args}:\n{done.stdout}{done.stderr}"
        return done

    def json(self, *args):
        return json.loads(self.kuntur(*args, "--json").stdout)

    def spawn(self, *args, **options):
        """A command in the background, its output in pipes. It ends with the test."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        defaults = {"cwd": self.work, "env": self.environ, "text": True, **pipes}
        self._spawned.append(subprocess.Popen([KUNTUR, *map(str, args)], **defaults | options))
        return self._spawned[-1]

    def pid(self, service):
        """Waits for a service that is being restarted."""

        def living():
            return [m.process.pid for m in self.directory.roster().living() if m.service == service]

        return eventually(living)[0]

    def submit(self, text):
        (self.work / "job.sub").write_text(text)
        return int(re.search(r"to cluster (\d+)\.", self.kuntur("submit", "job.sub").stdout)[1])

    def close(self):
        try:
            for process in self._spawned:
                process.terminate()
            for process in self._spawned:
                with process:
                    try:
                        process.wait(30)
                    finally:
                        process.kill()
        finally:
            supervisor.down(self.directory)


class NatsOnly:
    """A pool's directory with its NATS server and no services."""

    def __init__(self, folder, program):
        self.directory = PoolDirectory(folder / "pool")
        self.directory.create()
        self._port = nats_server.free_port(0)
        self._command = nats_server.prepare(self.directory, program, self._port)
        self.start()
        self.servers = self.directory.servers()

    def credentials(self, principal):
        return nats_server.enrol(self.directory, principal)

    def start(self):
        """On the same port and with the same streams as before."""
        log = Log(self.directory.log_file(NATS))
        with log.open() as file:
            self.process = server = subprocess.Popen(
                self._command, cwd=self.directory.nats_folder, stdout=file, stderr=file
            )
        member = Member(NATS, "pool", Process.of(server.pid), time.time())
        Roster(self._port, members=(member,)).write(self.directory.roster_file)
        eventually(lambda: server.poll() or self.directory.is_listening(server.pid))
        assert server.poll() is None, log.ending()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()
