"""Starts a service as a copy of the supervisor, which has loaded what all services need.

They then share that memory, and the time that it takes to load.
"""

import gc
import os
import signal
import sys
import traceback
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from setproctitle import setproctitle

from kuntur_pool.serving import without_blas_threads

_SHARED = (
    *("kuntur_bus.ads", "kuntur_bus.log", "kuntur_bus.pages", "kuntur_bus.service"),
    *("kuntur_pool.dashboard", "kuntur_pool.deputy", "kuntur_pool.manifest"),
    *("kuntur_pool.monitoring", "kuntur_pool.reloading", "kuntur_classad.compiler"),
    "kuntur_classad.columns.evaluation",
    # The first job would wait for these, in each service that it passes.
    "kuntur_classad.references",
    *(f"kuntur_classad.functions.{name}" for name in ("control", "lists", "numbers", "strings")),
)
_SUPERVISORS_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def load_shared() -> None:
    gc.disable()
    with without_blas_threads():
        for module in _SHARED:
            import_module(module)
    gc.freeze()  # A collection would write to every object, and so copy its page.
    gc.enable()


class Fork:
    """A child in a session of its own, followed as a `subprocess.Popen` is."""

    def __init__(
        self, run: Callable[[], int], *, title: str, cwd: Path, output: int, keep: Sequence[int]
    ) -> None:
        """It writes to `output`, and of the other descriptors has only those to `keep`."""
        self.returncode: int | None = None
        sys.stdout.flush()
        # Until the child has dropped the supervisor's handlers, they would swallow its signals.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _SUPERVISORS_SIGNALS)
        try:
            self.pid = os.fork()
            if self.pid == 0:
                status = 1
                try:
                    _part(title, cwd, output, keep)
                    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
                    status = run()
                except BaseException:
                    traceback.print_exc()
                finally:
                    os._exit(status)  # Returning would run the rest of the supervisor's work.
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def poll(self) -> int | None:
        return self._reap(os.WNOHANG)

    def wait(self) -> int | None:
        return self._reap(0)

    def _reap(self, options: int) -> int | None:
        if self.returncode is None and (ended := os.waitpid(self.pid, options))[0]:
            self.returncode = os.waitstatus_to_exitcode(ended[1])
        return self.returncode


def _part(title: str, cwd: Path, output: int, keep: Sequence[int]) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in _SUPERVISORS_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor in sorted(map(int, os.listdir("/proc/self/fd"))):  # noqa: PTH208
        if descriptor > 2 and descriptor not in keep:
            os.closerange(descriptor, descriptor + 1)
    sys.stdout = sys.stderr = os.fdopen(2, "w", 1, errors="backslashreplace", closefd=False)
    os.chdir(cwd)
    _retitle(title)


def _retitle(title: str) -> None:
    """Or `ps` and `top` would show each service as the supervisor."""
    os.environ["SPT_NOENV"] = "1"  # The title is not to run over into /proc/PID/environ.
    setproctitle(title)
    del os.environ["SPT_NOENV"]
