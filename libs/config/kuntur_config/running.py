"""Runs a program to its end, within limits on its time and output."""

import contextlib
import fcntl
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

_KEPT_STDERR_BYTES = 1 << 16


class Ran(NamedTuple):
    status: int
    """Its exit code, or minus the signal that ended it. Past a limit, it is killed."""
    stdout: bytes
    """Empty past a limit."""
    stderr: bytes
    """The end of it."""
    timed_out: bool = False
    flooded: bool = False

    @property
    def succeeded(self) -> bool:
        return not (self.status or self.timed_out or self.flooded)


def run_program(
    argv: Sequence[str],
    *,
    stdin: bytes = b"",
    timeout_s: float,
    max_output_bytes: int,
    cwd: Path | str,
    environ: Mapping[str, str],
) -> Ran:
    """Its process group ends with it. Raises OSError or ValueError if it cannot start."""
    # A file, unlike a pipe, needs no feeding, and minds nothing if the program does not read it.
    with os.fdopen(os.memfd_create("stdin"), "w+b") as given:
        given.write(stdin)
        given.seek(0)
        # With only these arguments, subprocess uses vfork.
        process = subprocess.Popen(
            argv,
            cwd=cwd,
            env=environ,
            stdin=given,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
    output, errors = bytearray(), bytearray()
    with process:
        try:
            exited = _collect(process, output, errors, timeout_s, max_output_bytes)
        finally:
            kill_group(process.pid)
            process.kill()  # it may have joined another group
    flooded = len(output) + len(errors) > max_output_bytes
    kept = bytes(output) if exited and not flooded else b""
    last_words = bytes(errors[-_KEPT_STDERR_BYTES:])
    return Ran(process.returncode, kept, last_words, not (exited or flooded), flooded)


def kill_group(leader: int) -> None:
    """The id is still the group's own as long as the leader has not been reaped."""
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def _collect(
    process: subprocess.Popen[bytes],
    output: bytearray,
    errors: bytearray,
    timeout_s: float,
    most_bytes: int,
) -> bool:
    """Whether it has exited. Its pipes do not tell: a child may keep them open for ever."""
    deadline = time.monotonic() + timeout_s
    with selectors.PollSelector() as selector, os.fdopen(os.pidfd_open(process.pid), "rb") as end:
        selector.register(end, selectors.EVENT_READ)
        for pipe, received in ((process.stdout, output), (process.stderr, errors)):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, received)
        exited = False
        while not exited and len(output) + len(errors) <= most_bytes:
            if (left_s := deadline - time.monotonic()) <= 0:
                break
            ready = selector.select(min(left_s, 3600))
            if exited := any(key.fileobj is end for key, _ in ready):
                ready = selector.select(0)  # its last write may have come after the pipes' turn
            for key, _ in ready:
                if key.fileobj is end:
                    continue
                if chunk := os.read(key.fd, fcntl.fcntl(key.fd, fcntl.F_GETPIPE_SZ)):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
    return exited
