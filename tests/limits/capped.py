"""Runs something in a forked child, under caps on memory and CPU that only a runaway meets."""

import os
import pickle
import resource
import signal
import traceback

import psutil

MEMORY_BYTES = 1 << 30
"""On top of what the process has."""
CPU_S = 20


def capped(work):
    """Returns what `work` does. It fails if that raises anything, or meets a cap."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            most = psutil.Process().memory_info().vms + MEMORY_BYTES
            resource.setrlimit(resource.RLIMIT_AS, (most, most))
            resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))
            try:
                outcome = work(), ""
            except BaseException:
                outcome = None, traceback.format_exc(limit=-4)[-2000:]
            with os.fdopen(writing, "wb") as pipe:
                pickle.dump(outcome, pipe)
        finally:
            os._exit(0)
    os.close(writing)
    try:
        with os.fdopen(reading, "rb") as pipe:
            data = pipe.read()
    finally:
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
    assert data, f"it did not end within {CPU_S} s of CPU and {MEMORY_BYTES >> 20} MiB"
    result, failure = pickle.loads(data)
    assert not failure, failure
    return result
