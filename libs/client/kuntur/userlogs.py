"""A submission's user logs: checked before it is sent, and created once it is queued."""

import contextlib
import os
import tempfile
from pathlib import Path

from kuntur_classad import AdTable, Diagnostic, InputError
from kuntur_jobspec import SubmitFile
from kuntur_jobspec.checks.submission import Submission

# Opening a named pipe that nobody reads must fail, not hang.
_APPEND = os.O_WRONLY | os.O_APPEND | os.O_NONBLOCK


def check_logs(file: SubmitFile, jobs: AdTable) -> list[Path]:
    """The logs that do not exist yet. Raises InputError for one that cannot be written."""
    missing: list[Path] = []
    writable: set[Path] = set()
    for path, job in _logs(jobs).items():
        try:
            try:
                os.close(os.open(path, _APPEND))
            except FileNotFoundError:
                missing.append(path)
                if path.parent not in writable:
                    tempfile.TemporaryFile(dir=path.parent).close()
                    writable.add(path.parent)
        except OSError as error:
            place = Submission(file, jobs).place("UserLog", job, "log")
            hint = "name a file that you may write"
            if not os.path.isdir(path.parent):  # noqa: PTH112
                hint = f"create the directory '{path.parent}' first"
            message = f"cannot write the log '{path}': {error.strerror}"
            raise InputError(Diagnostic(message, place, hint)) from None
    return missing


def create_logs(paths: list[Path]) -> None:
    """A tool may open its log as soon as the submission returns, before the first event is in."""
    for path in paths:
        # The jobs are queued by now, and the schedd reports a log that it cannot write.
        with contextlib.suppress(OSError):
            os.close(os.open(path, _APPEND | os.O_CREAT, 0o666))


def has_logs(jobs: AdTable) -> bool:
    return "UserLog" in jobs.shared or "userlog" in map(str.lower, jobs.columns)


def _logs(jobs: AdTable) -> dict[Path, int]:
    """Each log, with the first job that writes to it."""
    if not has_logs(jobs):
        return {}
    alike = {"userlog", "iwd"}.isdisjoint(map(str.lower, jobs.columns))
    logs: dict[Path, int] = {}
    for job in range(min(1, len(jobs)) if alike else len(jobs)):
        ad = jobs.ad(job)
        if name := ad.string("UserLog"):
            logs.setdefault(Path(ad.string("Iwd"), name), job)
    return logs
