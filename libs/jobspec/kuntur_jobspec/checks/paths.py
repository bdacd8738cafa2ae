"""Scripts that cannot start, and output that has nowhere to go."""

import codecs
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from kuntur_classad import Diagnostic
from kuntur_jobspec.attributes.files import is_local
from kuntur_jobspec.checks.submission import Submission
from kuntur_jobspec.transfers import split_remaps

_MAX_PATHS = 1000
_HEAD_BYTES = 256
_WRITTEN = {"UserLog": "log", "Out": "output", "Err": "error"}


def check(submission: Submission) -> Iterator[Diagnostic]:
    yield from islice(_scripts(submission), 1)
    yield from islice(_malformed_remaps(submission), 1)
    for attribute, command in _WRITTEN.items():
        yield from islice(_missing_directories(submission, attribute, command), 1)


def _scripts(submission: Submission) -> Iterator[Diagnostic]:
    for name, job in islice(submission.values("Cmd").items(), _MAX_PATHS):
        path = Path(submission.jobs.ad(job).string("Iwd"), str(name))
        try:
            if not path.is_file():
                continue
            with path.open("rb") as file:
                head = file.read(_HEAD_BYTES)
        except (OSError, ValueError):
            continue
        place = submission.place("Cmd", job)
        if head.startswith(b"#!") and head.partition(b"\n")[0].endswith(b"\r"):
            message = f"'{path.name}' has Windows line ends (CRLF), so it cannot start"
            yield Diagnostic(message, place, "save it with LF line ends, or run dos2unix on it")
        elif head.startswith(codecs.BOM_UTF8 + b"#!"):
            message = f"'{path.name}' has a byte order mark before '#!', so it cannot start"
            yield Diagnostic(message, place, "save it as UTF-8 without the mark")
        elif b"\0" not in head and not head.startswith(b"#!"):
            message = f"'{path.name}' is a script without an interpreter line, so it will not start"
            interpreter = "/usr/bin/env python3" if path.suffix == ".py" else "/bin/sh"
            yield Diagnostic(message, place, f"make '#!{interpreter}' its first line", "warning")


def _malformed_remaps(submission: Submission) -> Iterator[Diagnostic]:
    for remaps, job in islice(submission.values("TransferOutputRemaps").items(), _MAX_PATHS):
        try:
            split_remaps(remaps if isinstance(remaps, str) else "")
        except ValueError as error:
            place = submission.place("TransferOutputRemaps", job)
            yield Diagnostic(str(error), place, "entries are separated by ';'")


def _missing_directories(
    submission: Submission, attribute: str, command: str
) -> Iterator[Diagnostic]:
    directories: dict[tuple[str, str], int] = {}
    if "iwd" in submission.columns:
        for job in range(min(len(submission.jobs), _MAX_PATHS)):
            ad = submission.jobs.ad(job)
            directories.setdefault((ad.string("Iwd"), _directory(ad.string(attribute))), job)
    else:
        iwd = submission.jobs.shared.string("Iwd")
        names, first = submission.values(attribute), dict[str, int]()
        for directory, job in zip(map(_directory, map(str, names)), names.values(), strict=True):
            first.setdefault(directory, job)
        directories = {(iwd, directory): job for directory, job in first.items()}
    for (iwd, name), job in islice(directories.items(), _MAX_PATHS):
        if is_local(name) and not os.path.isdir(path := Path(iwd, name)):  # noqa: PTH112
            message = f"there is no directory '{path}' for the {command} file"
            place = submission.place(attribute, job, command)
            yield Diagnostic(message, place, "create it before the job starts", "warning")


def _directory(name: str) -> str:
    return name[: name.rfind("/") + 1]
