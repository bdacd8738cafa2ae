"""Ends a pool's processes in order, whether or not they are this process's children."""

import contextlib
import signal
from collections.abc import Sequence

import psutil

from kuntur_classad import InputError
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.errors import PoolError
from kuntur_pool.roster import NATS, Member, Process, wait_until
from kuntur_proto.subjects import Role, unescape

GRACE_S = 30
"""From SIGTERM to SIGKILL. A startd also gets the time that it may give its jobs."""
_AFTERMATH_S = 5
"""For a dead service's children to notice and clean up."""


def longest_stop_s(directory: PoolDirectory) -> float:
    return 3 * (GRACE_S + _AFTERMATH_S) + _vacating_s(directory, directory.roster().members)


def stop_members(directory: PoolDirectory, members: Sequence[Member]) -> None:
    """Those go first whose last words a schedd or a collector records; the server goes last."""
    stage_of = {Role.STARTD.value: 0, Role.ROUTER.value: 0, Role.WEB.value: 0, NATS: 2}
    for stage in range(3):
        due = [member for member in members if stage_of.get(member.service, 1) == stage]
        processes = [member.process for member in due]
        children = [child for process in processes for child in _descendants(process)]
        stop(processes, GRACE_S + _vacating_s(directory, due))
        if not _all_end(children, _AFTERMATH_S):
            _kill(children)


def stop(processes: Sequence[Process], grace_s: float) -> None:
    for process in processes:
        process.signal(signal.SIGTERM)
        process.signal(signal.SIGCONT)
    if not _all_end(processes, grace_s):
        _kill(processes)


def _vacating_s(directory: PoolDirectory, members: Sequence[Member]) -> int:
    """A configuration that has been spoilt since the start must not keep a pool from stopping."""
    longest_s = 0
    for member in members:
        if member.service == Role.STARTD:
            with contextlib.suppress(InputError, OSError):
                config = directory.config(Role.STARTD, unescape(member.escaped_name))
                longest_s = max(longest_s, config.integer("SHUTDOWN_GRACEFUL_TIMEOUT"))
    return longest_s


def _kill(processes: Sequence[Process]) -> None:
    for process in processes:
        process.signal(signal.SIGKILL)
    if not _all_end(processes, GRACE_S):
        pids = ", ".join(str(process.pid) for process in processes if process.is_alive())
        raise PoolError(
            f"SIGKILL has not ended pid {pids}; look for a hung filesystem, and try again"
        )


def _all_end(processes: Sequence[Process], timeout_s: float) -> bool:
    return wait_until(lambda: not any(process.is_alive() for process in processes), timeout_s)


def _descendants(process: Process) -> list[Process]:
    if process.is_alive():
        with contextlib.suppress(psutil.NoSuchProcess):
            return [Process.of(c.pid) for c in psutil.Process(process.pid).children(recursive=True)]
    return []
