"""The supervisor's work: start a pool's processes, restart those that die, and stop them all."""

import logging
import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kuntur_classad import InputError
from kuntur_pool import nats_server
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.enrolment import enrol
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.forking import Fork, load_shared
from kuntur_pool.log_lines import Lines, LogSettings
from kuntur_pool.logs import Log, rotate
from kuntur_pool.room import has_room, has_run_out, require_room
from kuntur_pool.roster import NATS, READY, Member, Process, Roster, wait_until
from kuntur_pool.serving import default_name, installed_services, principal_of, serve
from kuntur_pool.stopping import stop_members
from kuntur_proto.admin import NO_RESTART
from kuntur_proto.subjects import POOL, Role, escape

log = logging.getLogger(__name__)

SUPERVISOR = "supervisor"

_CORE = (Role.COLLECTOR, Role.NEGOTIATOR, Role.SCHEDD, Role.STARTD)
_READY_S = 120
_FIRST_DELAY_S, _LONGEST_DELAY_S = 0.25, 30
_STEADY_S = 30
"""A process that has run for so long is not in a crash loop."""
_ROUND_S = 5
"""How often the logs' sizes and the directory are looked at. No restart waits for this."""


def restart_delay_s(status: int, lived_s: float, last_delay_s: float) -> float:
    """One that fails again and again waits ever longer; a killed one was not at fault."""
    if status == -signal.SIGKILL or lived_s >= _STEADY_S:
        return 0
    return min(max(2 * last_delay_s, _FIRST_DELAY_S), _LONGEST_DELAY_S)


def wanted_services(directory: PoolDirectory) -> list[Role]:
    """A DAEMON_LIST that names none of the four that every pool needs gets every service.

    The router comes last, so that it finds on the roster the schedd that it has to wait for.
    """
    listed = {name.lower().replace("_", "-") for name in directory.config().names("DAEMON_LIST")}
    if listed.isdisjoint(_CORE):
        listed.update(_CORE, [Role.ROUTER, Role.WEB])
    roles = [Role(name) for name in sorted(listed & installed_services().names)]
    return sorted(roles, key=lambda role: role is Role.ROUTER)


@dataclass(slots=True)
class _Child:
    service: str
    name: str
    log: Log
    popen: subprocess.Popen[bytes] | Fork | None = None
    member: Member | None = None
    started_at: float = 0
    delay_s: float = 0
    due_at: float = 0

    def has_failed(self) -> bool:
        return self.popen is None or self.popen.poll() not in (None, NO_RESTART)


class Keeper:
    """The caller holds the pool's lock, and has ended what an earlier supervisor left."""

    def __init__(self, directory: PoolDirectory, nats_program: Path) -> None:
        self._directory = directory
        self._nats_program = nats_program
        self._port = nats_server.free_port(directory.roster().port)
        self._lock_status = directory.lock_file.stat()
        self._children: list[_Child] = []
        self._stopping = False
        self._failure = ""
        self._is_recorded = True
        self._was_full = False

    def run(self, ready: Callable[[], None]) -> None:
        """Returns when a signal has asked it to stop and nothing is left running."""
        with self._signals() as wakeups, _logging_to(self._directory):
            try:
                self._record()
                self._start_server()
                self._start_services()
                log.info("the pool is ready at %s", *self._directory.require_home().urls)
                ready()
                while not self._stopping and self._has_directory():
                    if _is_readable(wakeups, timeout_s=self._tend()):
                        os.read(wakeups, 4096)
            finally:
                self._stop()

    def _start_server(self) -> None:
        self._command = nats_server.prepare(self._directory, self._nats_program, self._port)
        self._store = self._directory.nats_folder / self._directory.require_home().store
        for role in wanted_services(self._directory):
            enrol(self._directory, principal_of(role, default_name(self._directory, role)))
        child = self._add(NATS, POOL)
        pid = self._spawn(child)
        load_shared()
        self._await(child, lambda: self._directory.is_listening(pid))

    def _start_services(self) -> None:
        with ExitStack() as pipes:
            starting = []
            for role in wanted_services(self._directory):
                name = default_name(self._directory, role)
                child = self._add(role, name)
                # Our writing end stays open, so only the child's word makes the pipe readable.
                heard, tell = os.pipe()
                pipes.callback(os.close, heard)
                pipes.callback(os.close, tell)
                self._spawn(child, tell)
                starting.append((child, heard))
            for child, heard in starting:
                self._await(child, partial(_is_readable, heard))

    def _add(self, service: str, name: str) -> _Child:
        child = _Child(str(service), name, Log(self._directory.log_file(service)))
        self._children.append(child)
        return child

    def _spawn(self, child: _Child, *ready_pipe: int) -> int:
        """In a session of its own: Ctrl-C reaches only the supervisor, which keeps an order."""
        with child.log.open() as output:
            if child.service == NATS:
                child.popen = self._run_server(output.fileno())
            else:
                child.popen = self._fork(child, output.fileno(), ready_pipe)
        pid = child.popen.pid
        restarts = child.member.restarts + 1 if child.member else 0
        child.member = Member(
            child.service, escape(child.name), Process.of(pid), time.time(), restarts
        )
        child.started_at = time.monotonic()
        self._record()
        log.info("started %s %s as pid %d", child.service, child.name, pid)
        return pid

    def _run_server(self, output: int) -> subprocess.Popen[bytes]:
        require_room(self._store)
        self._was_full = False
        cure = "check that it is still installed, and the limits on processes and memory"
        with explained(f"run {self._command[0]}", cure):
            return subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd=self._directory.nats_folder,
                start_new_session=True,
            )

    def _fork(self, child: _Child, output: int, ready_pipe: tuple[int, ...]) -> Fork:
        run = partial(_serve, self._directory, child, list(ready_pipe))
        title = f"kuntur {child.service} {child.name}"
        with explained(f"start the {child.service}", "check the limits on processes and memory"):
            return Fork(run, title=title, cwd=self._directory.path, output=output, keep=ready_pipe)

    def _await(self, child: _Child, is_ready: Callable[[], object]) -> None:
        def failures() -> list[_Child]:
            return [other for other in self._children if other.has_failed()]

        in_time = wait_until(lambda: is_ready() or failures() or self._stopping, _READY_S)
        if self._stopping:
            raise PoolError(f"the pool in {self._directory.path} was stopped while it started")
        for failed in failures():
            assert failed.popen is not None
            assert failed.popen.returncode is not None
            how, self._failure = _fate(failed.popen.returncode), failed.service
            raise PoolError(f"{failed.service} {how} as the pool started; {failed.log.ending()}")
        if not in_time:
            raise PoolError(
                f"{child.service} is not ready after {_READY_S} s; {child.log.ending()}"
            )

    def _tend(self) -> float:
        """Restarts what is due. Returns how long nothing more will be."""
        now = time.monotonic()
        for child in list(self._children):
            status = child.popen.poll() if child.popen else None
            if status == NO_RESTART:
                self._let_go(child)
            elif status is not None:
                child.popen = None
                child.delay_s = restart_delay_s(status, now - child.started_at, child.delay_s)
                child.due_at = now + child.delay_s
                log.warning(
                    "%s %s; restarting it in %g s", child.service, _fate(status), child.delay_s
                )
            if child.popen is None and child.due_at <= now:
                try:
                    self._spawn(child)
                except PoolError as error:
                    log.error("%s", error)
                    child.due_at = now + _ROUND_S
        self._watch_disk()
        if not self._is_recorded:
            with suppress(PoolError):
                self._record()
        for path in self._directory.log_folder.glob("*.log"):
            with suppress(OSError):  # A full disk is no reason to stop restarting.
                rotate(path)
        if self._stopping:
            return 0
        return min([_ROUND_S, *(c.due_at - now for c in self._children if c.popen is None)])

    def _watch_disk(self) -> None:
        """After a failed write, nats-server may store nothing more until it is restarted."""
        self._was_full |= has_run_out(self._store)
        if self._was_full and has_room(self._store):
            log.warning("the disk of %s was full, and has room again; restarting nats", self._store)
            self._was_full = False
            for child in self._children:
                if isinstance(child.popen, subprocess.Popen):
                    child.popen.terminate()

    def _let_go(self, child: _Child) -> None:
        """A server without services is of no use, so the last one takes the pool with it."""
        log.info("%s has finished, and is not restarted", child.service)
        self._children.remove(child)
        self._is_recorded = False
        self._stopping |= all(other.service == NATS for other in self._children)

    def _stop(self) -> None:
        log.info("stopping")
        stop_members(self._directory, self._members())
        for child in self._children:
            if child.popen:
                child.popen.wait()
        if self._has_directory():
            Roster(self._port, failure=self._failure).write(self._directory.roster_file)
        log.info("stopped")

    def _has_directory(self) -> bool:
        """Once it is deleted, no command can stop this pool, and another may take its place."""
        try:
            return os.path.samestat(self._lock_status, self._directory.lock_file.stat())
        except (FileNotFoundError, NotADirectoryError):
            return False

    def _members(self) -> tuple[Member, ...]:
        return tuple(child.member for child in self._children if child.member)

    def _record(self) -> None:
        roster = Roster(self._port, Process.of(os.getpid()), self._members())
        self._is_recorded = False  # On a full disk, it is tried again in each round.
        roster.write(self._directory.roster_file)
        self._is_recorded = True

    @contextmanager
    def _signals(self) -> Iterator[int]:
        """Yields a pipe that becomes readable when a child ends or the pool is to stop."""

        def on_signal(number: int, _frame: object) -> None:
            if number != signal.SIGCHLD:
                self._stopping = True

        numbers = [signal.SIGCHLD, signal.SIGTERM, signal.SIGINT]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as it is under nohup
            numbers.append(signal.SIGHUP)
        with ExitStack() as restore:
            wakeups, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
            restore.callback(os.close, wakeups)
            restore.callback(os.close, wake)
            restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(wake))
            for number in numbers:
                restore.callback(signal.signal, number, signal.signal(number, on_signal))
            yield wakeups


def _serve(directory: PoolDirectory, child: _Child, ready_pipe: list[int]) -> int:
    """The supervisor is told once that the service is ready. A restart has no pipe."""

    def tell() -> None:
        if ready_pipe:
            with suppress(BrokenPipeError), os.fdopen(ready_pipe.pop(), "wb") as pipe:
                pipe.write(READY)

    os.environ["KUNTUR_POOL"] = str(directory.path)
    try:
        return serve(child.service, child.name, ready=tell)
    except (PoolError, InputError) as error:
        print(error, file=sys.stderr)
        return 1


def _is_readable(pipe: int, timeout_s: float = 0) -> bool:
    return bool(select.select([pipe], [], [], timeout_s)[0])


def _fate(status: int) -> str:
    return f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"


@contextmanager
def _logging_to(directory: PoolDirectory) -> Iterator[None]:
    lines = Lines(SUPERVISOR, POOL)
    lines.configure(LogSettings.read(directory.config("MASTER")), log)
    handler = logging.FileHandler(directory.log_file(SUPERVISOR), errors="backslashreplace")
    handler.setFormatter(lines)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        with suppress(OSError):
            handler.close()
