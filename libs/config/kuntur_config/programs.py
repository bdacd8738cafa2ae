"""Runs a program that a file names, for its output."""

import re
from collections.abc import Mapping
from pathlib import Path

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.running import run_program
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
        ran = run_program(
            _words(command) or [""],
            timeout_s=time_limit_s,
            max_output_bytes=MAX_FILE_BYTES,
            cwd=cwd,
            environ=environ,
        )
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(Diagnostic(f"cannot run '{command}': {reason}", place)) from error
    if ran.timed_out:
        message = f"'{command}' did not finish within {time_limit_s:g} seconds"
        raise InputError(Diagnostic(message, place))
    if ran.flooded:
        message = f"'{command}' wrote more than {MAX_FILE_BYTES >> 20} MiB"
        raise InputError(Diagnostic(message, place))
    if status := ran.status:
        ending = f"exited with status {status}" if status > 0 else f"died of signal {-status}"
        last_words = ran.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        hint = last_words and f"it said: {last_words}"
        if warnings is None or status < 0:
            raise InputError(Diagnostic(f"'{command}' {ending}", place, hint))
        message = f"'{command}' {ending}; what it printed is used, and may be incomplete"
        warnings.append(Diagnostic(message, place, hint, "warning"))
    return decode_text(ran.stdout, f"output of '{command}'")


def _words(command: str) -> list[str]:
    """As in a job's arguments, single quotes group words only if double quotes enclose all."""
    if not (quoted := re.fullmatch(r'"(.*)"', command, re.DOTALL)):
        return command.split()
    words = re.findall(r"(?:'[^']*'|[^\s'])+", quoted[1].replace('""', '"'))
    return [re.sub(r"'((?:[^']|'')*)'", lambda m: m[1].replace("''", "'"), w) for w in words]
