"""Watching a pool from outside, at little cost to it: its processes, and its files."""

import contextlib
import time

import psutil

from tests.benchmarks.checks import require

PATIENCE_S = 300
_QUIET_S, _QUIET_SHARE = 0.25, 0.1


def until(condition, what, pause_s=0.002):
    """At a steady pace, since the moment at which it returns may be what is measured."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        require(time.monotonic() < deadline, f"waited {PATIENCE_S} s for {what}")
        time.sleep(pause_s)
    return value


class Tail:
    """Counts a text in a file that grows."""

    def __init__(self, path, text):
        self._path, self._text = path, text.encode()
        self._offset = self._count = 0

    def count(self):
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            file.seek(self._offset)
            lines = b"".join(file.read().rpartition(b"\n")[:2])
            self._offset += len(lines)
            self._count += lines.count(self._text)
        return self._count


def family(process):
    return [process, *process.children(recursive=True)]


def each(processes, action):
    """Passes over those that have ended meanwhile."""
    results = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError):
            results.append(action(process))
    return results


def memory(processes):
    """In bytes of PSS, which divides each shared page among those who share it."""
    return sum(each(processes, lambda process: process.memory_full_info().pss))


def cpu_s(processes):
    """With that of their children that have ended."""

    def used_s(process):
        times = process.cpu_times()
        try:
            # As clock_getcpuclockid: /proc counts in ticks, of which an idle process uses few.
            own_s = time.clock_gettime(~process.pid << 3 | 2)
        except OSError:
            raise psutil.NoSuchProcess(process.pid) from None
        return own_s + times.children_user + times.children_system

    return sum(each(processes, used_s))


def age_s(process):
    return time.clock_gettime(time.CLOCK_BOOTTIME) - (process.create_time() - psutil.boot_time())


def is_asleep(process):
    return process.status() == psutil.STATUS_SLEEPING


def settle(root, longest_s=15):
    """Waits for the pool to finish what it does in the background, if that ends."""
    deadline, processes = time.monotonic() + longest_s, family(root)
    while time.monotonic() < deadline:
        before_s = cpu_s(processes)
        time.sleep(_QUIET_S)
        if cpu_s(processes) - before_s < _QUIET_S * _QUIET_SHARE:
            return


@contextlib.contextmanager
def frozen(processes):
    each(processes, psutil.Process.suspend)
    try:
        yield
    finally:
        each(processes, psutil.Process.resume)


def kill(processes):
    """All are stopped first, so that none sees another die."""
    each(processes, psutil.Process.suspend)
    each(processes, psutil.Process.kill)

    def is_alive(process):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    until(lambda: not any(each(processes, is_alive)), "killed processes to end")
