"""Starts, lists and stops a pool. Whoever holds the pool's lock is its supervisor."""

import os
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from kuntur_pool.configs import admit
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import Lock
from kuntur_pool.errors import PoolError
from kuntur_pool.keeper import SUPERVISOR, Keeper
from kuntur_pool.logs import Log
from kuntur_pool.nats_program import find_nats_server
from kuntur_pool.pulse import pulses
from kuntur_pool.roster import READY, Roster, wait_until
from kuntur_pool.stopping import longest_stop_s, stop, stop_members
from kuntur_proto.subjects import unescape


@dataclass(frozen=True, slots=True)
class ProcessInfo:
    service: str
    name: str
    pid: int
    started: float
    """Seconds since the epoch."""
    restarts: int
    log: Path
    metrics: str | None
    """The HOST:PORT of its HTTP endpoint."""


def up(
    directory: PoolDirectory,
    *,
    detach: bool,
    configs: Sequence[Path] = (),
    ready: Callable[[], None] = lambda: None,
) -> None:
    """Calls `ready` when every service is at work; in the foreground, returns when they have ended.

    If the pool does not start, nothing is left running and `config.d` is as it was.
    """
    directory.create()
    with Lock.at(directory.lock_file) as lock, ExitStack() as undo:
        if not lock.try_to_take():
            raise PoolError(
                f"the pool in {directory.path} is already running"
                f"{', and its configuration is unchanged' if configs else ''}; "
                "'kuntur ps' lists its processes, and 'kuntur down' stops it"
            )
        for warning in admit(directory, configs, undo):
            print(warning, file=sys.stderr)
        nats_program = find_nats_server(directory.config())
        _end_leftovers(directory)

        def started() -> None:
            undo.pop_all()
            ready()

        if detach:
            _detach(directory, nats_program, lock)
            started()
        else:
            Keeper(directory, nats_program).run(started)


def down(directory: PoolDirectory) -> None:
    """Returns when nothing that `up` started is left. A pool that is not running stays so."""
    directory.refuse_ticket()
    if not directory.lock_file.exists():
        return
    with Lock.at(directory.lock_file) as lock:

        def is_unsupervised() -> bool:
            # A supervisor that is just starting holds the lock before it is on the roster.
            _stop_supervisor(directory)
            return lock.try_to_take()

        if not wait_until(is_unsupervised, longest_stop_s(directory)):
            raise PoolError(
                f"another command holds {directory.lock_file}; wait for it to end, and try again"
            )
        _end_leftovers(directory)


def processes(directory: PoolDirectory) -> list[ProcessInfo]:
    """The server and the services that `up` started, less any that is waiting to be restarted."""
    directory.refuse_ticket()
    metrics = {pulse.process: pulse.metrics for pulse, _ in pulses(directory.state_folder)}
    return [
        ProcessInfo(
            m.service,
            unescape(m.escaped_name),
            m.process.pid,
            m.started,
            m.restarts,
            directory.log_file(m.service),
            metrics.get(m.process),
        )
        for m in directory.roster().living()
    ]


def _stop_supervisor(directory: PoolDirectory) -> None:
    if supervisor := directory.roster().supervisor:
        stop([supervisor], longest_stop_s(directory))


def _end_leftovers(directory: PoolDirectory) -> None:
    roster = directory.roster()
    if roster.members:
        stop_members(directory, roster.members)
        Roster(roster.port).write(directory.roster_file)


def _detach(directory: PoolDirectory, nats_program: Path, lock: Lock) -> None:
    """Hands the lock to a supervisor in the background, and waits for its word."""
    log = Log(directory.log_file(SUPERVISOR))
    heard, tell = os.pipe()
    with os.fdopen(heard, "rb") as answers:
        with os.fdopen(tell, "wb"), log.open() as output:
            subprocess.run(
                [
                    sys.executable,
                    "-P",
                    "-m",
                    "kuntur_pool",
                    directory.path,
                    nats_program,
                    str(tell),
                ],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=(tell, lock.descriptor),
                cwd=directory.path,
                start_new_session=True,
            )
        try:
            answer = answers.read()
        except KeyboardInterrupt:
            # One that is not yet on the roster stops by itself, when nobody hears its word.
            _stop_supervisor(directory)
            raise
    if answer != READY:
        _end_leftovers(directory)
        raise PoolError(os.fsdecode(answer) or f"the supervisor has failed; {log.ending()}")
