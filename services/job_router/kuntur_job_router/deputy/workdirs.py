"""The work directories of grid jobs, one for each copy. This runs as the job's owner."""

import contextlib
import errno
import fcntl
import os
import pwd
from pathlib import Path

from kuntur_pool.parcels import FileError, Packer, Source, blaming, name_parts, unpack
from kuntur_pool.trees import remove_tree
from kuntur_proto.files import Bookmark, Parcel, Piece
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.wire import Message

SCRIPT, SCRATCH, LOG, RETURNED = "run", "scratch", "log", "returned"
EXIT, FAULT = "exit", "fault"
"""In RETURNED: how the program ended, and why it could not start."""
LOCK = "lock"
"""Held by the submit command for as long as it lives."""
ATTEMPTED, STARTED = "attempted", "started"
"""Made once, as directories: before the submit command, and before the program."""
ACCEPTED = "accepted"
"""The submit command has succeeded."""

_BARRED = "barred"
_NOTE_BYTES = 2000


class OpenWorkRoot(Message, frozen=True):
    """Answered with `WorkRoot`, or with `Failed`."""

    setting: str
    prefix: str


class WorkRoot(Message, frozen=True):
    path: str
    suffixes: list[str]
    """What follows the prefix in the names of work directories."""


class FillWorkDir(Message, frozen=True):
    """Answered with `WorkDone`, or with `Failed`."""

    path: str
    below: bytes
    pieces: tuple[Piece, ...]


class BarSubmit(Message, frozen=True):
    """Sees to it that no submit command starts from now on. Answered with `Submission`."""

    path: str


class Submission(Message, frozen=True):
    in_flight: bool = False
    accepted: bool = False


class BarStart(Message, frozen=True):
    """Sees to it that no copy starts the program from now on. Answered with `Traces`."""

    path: str


class Traces(Message, frozen=True):
    started: bool
    exit: str
    fault: str
    log: str
    returned: list[bytes]


class PackResults(Message, frozen=True):
    """Answered with `Parcel`, or with `Failed`."""

    path: str
    sources: list[Source]
    start: Bookmark | None = None


class RemoveWorkDir(Message, frozen=True):
    path: str


class WorkDone(Message, frozen=True):
    pass


WorkCall = OpenWorkRoot | FillWorkDir | BarSubmit | BarStart | PackResults | RemoveWorkDir
WorkAnswer = WorkRoot | Submission | Traces | Parcel | WorkDone | Failed


def answer(call: WorkCall) -> WorkAnswer:
    try:
        match call:
            case OpenWorkRoot():
                return _open_root(call.setting, call.prefix)
            case FillWorkDir():
                with blaming(_raw(call.path)):
                    Path(call.path).mkdir(0o700, parents=True, exist_ok=True)
                for piece in call.pieces:
                    parts = filter(None, [_raw(call.path), call.below, *name_parts(piece.name)])
                    with blaming(path := b"/".join(parts)):
                        unpack(piece, path)
            case BarSubmit():
                return _bar_submit(Path(call.path))
            case BarStart():
                return _bar_start(Path(call.path))
            case PackResults():
                returned = _raw(f"{call.path}/{RETURNED}/")
                sources = [Source(returned + path, name) for path, name in call.sources]
                return Packer(sources, call.start).pack()
            case RemoveWorkDir():
                with contextlib.suppress(FileNotFoundError):
                    remove_tree(_raw(call.path))
    except FileError as error:
        if isinstance(call, PackResults):
            return error.failure("read the output", "router's", HoldCode.TRANSFER_OUTPUT_ERROR)
        return error.failure("write", "router's", HoldCode.TRANSFER_INPUT_ERROR)
    return WorkDone()


def _open_root(setting: str, prefix: str) -> WorkRoot:
    if setting.startswith("~/"):
        try:
            root = Path(pwd.getpwuid(os.geteuid()).pw_dir, setting[2:])
        except KeyError:
            cause = "an assigned account has no home; set GRID_WORK_DIR to an absolute path"
            raise FileError(_raw(setting), errno.ENOENT, cause) from None
    else:
        root = Path(setting, str(os.geteuid()))
    with blaming(bytes(root)):
        root.mkdir(0o700, parents=True, exist_ok=True)
        if root.lstat().st_uid != os.geteuid():
            raise FileError(bytes(root), errno.EPERM, "it belongs to another account")
        found = [entry.name[len(prefix) :] for entry in root.glob(f"{prefix}*")]
    return WorkRoot(str(root), found)


def _bar_submit(directory: Path) -> Submission:
    try:
        with (directory / LOCK).open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            (directory / ATTEMPTED).mkdir(exist_ok=True)
    except BlockingIOError:
        return Submission(in_flight=True)
    except FileNotFoundError:
        return Submission()
    return Submission(accepted=(directory / ACCEPTED).exists())


def _bar_start(directory: Path) -> Traces:
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        (directory / STARTED).symlink_to(_BARRED)
    # Listing a directory makes an NFS client notice what another host has put there.
    names, returned = _names(directory), _names(directory / RETURNED)
    started = _raw(STARTED) in names and not (directory / STARTED).is_symlink()
    notes = (directory / RETURNED / EXIT, directory / RETURNED / FAULT, directory / LOG)
    exit, fault, log = map(_ending, notes)
    return Traces(started, exit, fault, log, returned)


def _names(directory: Path) -> list[bytes]:
    try:
        return [_raw(entry.name) for entry in directory.iterdir()]
    except FileNotFoundError:
        return []


def _ending(path: Path) -> str:
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _NOTE_BYTES))
            return file.read(_NOTE_BYTES).decode(errors="replace")
    except FileNotFoundError:
        return ""


def _raw(path: str) -> bytes:
    return os.fsencode(path)
