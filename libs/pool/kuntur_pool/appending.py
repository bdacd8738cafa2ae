"""Appending events to user logs: whole, and once."""

import contextlib
import errno
import fcntl
import os
import re
import stat
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from kuntur_pool.parcels import NEVER_BLOCK, FileError, blaming
from kuntur_proto.reasons import clip
from kuntur_proto.wire import Message

_END = b"\n...\n"
_JOB = re.compile(rb"\d+ \((\d+\.\d+)\.")

_FOREIGN_BYTES = 16 * 1024 * 1024
"""How much other writers may have added to a log between a crash and the restart."""

_LOCK_TRIES = 100
_LOCK_PAUSE_S = 0.02

_LASTING = (
    *(errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.ELOOP, errno.ENAMETOOLONG),
    *(errno.EACCES, errno.EPERM, errno.EINVAL, errno.ENXIO, errno.EFBIG),
)
"""The path is at fault, and not the disk."""


class Passage(NamedTuple):
    """Events that consecutive jobs have alike. It is no larger for a million jobs than for one."""

    cluster: int
    proc: int
    jobs: int
    events: list[tuple[int, str]]
    """The number of each, and what follows the job's id."""


class LogProblem(Message, frozen=True):
    text: str
    may_pass: bool

    @classmethod
    def of(cls, path: bytes, cause: object, *, may_pass: bool) -> "LogProblem":
        return cls(clip(f"cannot write the user log '{os.fsdecode(path)}': {cause}"), may_pass)


def text_of(passages: Iterable[Passage]) -> bytes:
    return b"".join(
        f"{number:03} ({passage.cluster:03}.{proc:03}.000) {text}".encode()
        for passage in passages
        for proc in range(passage.proc, passage.proc + passage.jobs)
        for number, text in passage.events
    )


def append_logs(texts: dict[bytes, bytes], reconcile: bool) -> dict[bytes, LogProblem]:
    problems = {}
    for path, text in texts.items():
        try:
            with blaming(path):
                _append(path, text, reconcile)
        except FileError as error:
            problems[path] = LogProblem.of(path, error, may_pass=error.number not in _LASTING)
    return problems


def _append(path: bytes, text: bytes, reconcile: bool) -> None:
    access = os.O_RDWR if reconcile else os.O_WRONLY
    log = os.open(path, access | os.O_APPEND | os.O_CREAT | NEVER_BLOCK, 0o664)
    try:
        _lock(log)
        status = os.fstat(log)
        if not stat.S_ISREG(status.st_mode):
            if os.path.samestat(status, os.stat(os.devnull)):
                return
            raise FileError(path, errno.EINVAL, "it is not a regular file")
        if reconcile:
            length = min(status.st_size, len(text) + _FOREIGN_BYTES)
            text = _unwritten(os.pread(log, length, status.st_size - length), text)
        try:
            while text:
                text = text[os.write(log, text) :]
        except OSError:
            os.ftruncate(log, status.st_size)  # half an event would spoil the next one too
            raise
    finally:
        os.close(log)


def _lock(log: int) -> None:
    """Waits only so long: some filesystems have no locks, and a reader may never let go."""
    with contextlib.suppress(OSError):
        for _ in range(_LOCK_TRIES):
            try:
                return fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                time.sleep(_LOCK_PAUSE_S)
    return None


def _unwritten(tail: bytes, text: bytes) -> bytes:
    """What is left to write of `text`, given the end of the log."""
    *logged, torn = tail.split(_END)
    events = text.split(_END)[:-1]
    logged_by_job = _by_job(logged)
    skip = {job: _overlap(logged_by_job[job], own) for job, own in _by_job(events).items()}
    missing = []
    for event in events:
        skip[job := _job(event)] -= 1
        if skip[job] < 0:
            missing.append(event + _END)
    rest = b"".join(missing)
    return rest.removeprefix(torn)


def _overlap(logged: list[bytes], pending: list[bytes]) -> int:
    """How many of a job's pending events its logged ones end with."""
    counts = range(min(len(logged), len(pending)), 0, -1)
    return next((count for count in counts if logged[-count:] == pending[:count]), 0)


def _by_job(events: list[bytes]) -> dict[bytes, list[bytes]]:
    grouped = defaultdict(list)
    for event in events:
        grouped[_job(event)].append(event)
    return grouped


def _job(event: bytes) -> bytes:
    header = _JOB.match(event)
    return header[1] if header else b""
