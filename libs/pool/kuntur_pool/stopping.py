"""Ends a pool's processes in order, whether or not they are this process's children."""

import contextlib
import signal
from collections.abc import Sequence

import psutil

from kuntur_pool.errors import PoolError
from kuntur_pool.roster import NATS, Member, Process, wait_until
from kuntur_proto.subjects import Role

GRACE_S = 30
"""From SIGTERM to SIGKILL."""
_AFTERMATH_S = 5
"""For a dead service's children to notice and clean up."""
LONGEST_STOP_S = 3 * (GRACE_S + _AFTERMATH_S)


def stop_members(members: Sequence[Member]) -> None:
    """Startds go first, so that their schedds record the evictions, and the server goes last."""
    stage_of = {Role.STARTD.value: 0, NATS: 2}
    for stage in range(3):
        processes = [m.process for m in members if stage_of.get(m.service, 1) == stage]
        children = [child for process in processes for child in _descendants(process)]
        stop(processes, GRACE_S)
        if not _all_end(children, _AFTERMATH_S):
            _kill(children)


def stop(processes: Sequence[Process], grace_s: float) -> None:
    for process in processes:
        process.signal(signal.SIGTERM)
        process.signal(signal.SIGCONT)
    if not _all_end(processes, grace_s):
        _kill(processes)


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
