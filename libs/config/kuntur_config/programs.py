"""Runs a program that a file names, for its output."""

import contextlib
import os
import re
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping
from pathlib import Path

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.text import MAX_FILE_BYTES, decode_text

TIME_LIMIT_S = 60.0


def output_of(
    command: str,
    place: Place | None,
    *,
    cwd: Path,
    environ: Mapping[str, str],
    time_limit_s: float = TIME_LIMIT_S,
    warnings: list[Diagnostic] | None = None,
) -> str:
    """Run a command line, without a shell. Raises InputError unless it succeeds in time.

    Given `warnings`, an exit status other than 0 is only added to them.
    """
    try:
        process = subprocess.Popen(
            _words(command) or [""],
            cwd=cwd,
            env=environ,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            process_group=0,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Diagnostic(f"cannot run '{command}': {reason}", place)) from error
    with process:
        try:
            output, errors = _collect(process, time.monotonic() + time_limit_s)
        except subprocess.TimeoutExpired:
            message = f"'{command}' did not finish within {time_limit_s:g} seconds"
            raise InputError(Diagnostic(message, place)) from None
        except OverflowError:
            message = f"'{command}' wrote more than {MAX_FILE_BYTES >> 20} MiB"
            raise InputError(Diagnostic(message, place)) from None
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if status := process.returncode:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        last_words = errors.decode(errors="replace").strip().rpartition("\n")[2][:200]
        hint = last_words and f"it said: {last_words}"
        if warnings is None or status < 0:
            raise InputError(Diagnostic(f"'{command}' {ending}", place, hint))
        message = f"'{command}' {ending}; what it printed is used, and may be incomplete"
        warnings.append(Diagnostic(message, place, hint, "warning"))
    return decode_text(output, f"output of '{command}'")


def _words(command: str) -> list[str]:
    """As in a job's arguments, single quotes group words only if double quotes enclose all."""
    if not (quoted := re.fullmatch(r'"(.*)"', command, re.DOTALL)):
        return command.split()
    words = re.findall(r"(?:'[^']*'|[^\s'])+", quoted[1].replace('""', '"'))
    return [re.sub(r"'((?:[^']|'')*)'", lambda m: m[1].replace("''", "'"), w) for w in words]


def _collect(process: subprocess.Popen[bytes], deadline: float) -> tuple[bytes, bytes]:
    """As `communicate`, but with a limit on size too."""
    output, errors = bytearray(), bytearray()
    with selectors.DefaultSelector() as selector:
        for pipe, received in ((process.stdout, output), (process.stderr, errors)):
            assert pipe is not None
            selector.register(pipe, selectors.EVENT_READ, received)
        while selector.get_map() and (left_s := deadline - time.monotonic()) > 0:
            for key, _ in selector.select(left_s):
                if chunk := os.read(key.fd, 1 << 16):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if len(output) + len(errors) > MAX_FILE_BYTES:
                raise OverflowError
        if selector.get_map():
            raise subprocess.TimeoutExpired(process.args, 0)
    process.wait(max(0.0, deadline - time.monotonic()))
    return bytes(output), bytes(errors)
