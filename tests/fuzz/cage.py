"""Keeps fuzzed text from running a program, and from opening anything outside one folder.

The seam is Python's audit hook, which lies below every reader, so a new `include` needs no new
guard. What is refused gets PermissionError, as from the kernel. Only `stat` and `access` raise no
audit event: the text can still learn that a file exists, and its size.
"""

import errno
import os
import sys
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

_NEVER = {
    *("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.fork", "os.forkpty"),
    *("socket.__new__", "socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"),
}
_PATH_COUNTS = {
    **dict.fromkeys(("open", "os.listdir", "os.scandir", "os.mkdir", "os.rmdir", "os.remove"), 1),
    **dict.fromkeys(("os.chmod", "os.chown", "os.truncate", "os.utime", "sqlite3.connect"), 1),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), 2),
}
_OWN_PATHS = ("importlib", "_frozen_importlib", "kuntur_config.host", "psutil")
"""These find modules, plugins and the machine's size, at paths that no text chooses."""

_folder = ContextVar("folder", default=None)


@contextmanager
def caged(folder):
    _install()
    outer = _folder.set(folder.resolve())
    try:
        yield
    finally:
        _folder.reset(outer)


@cache
def _install():
    sys.addaudithook(_audit)


def _audit(event, arguments):
    if (event not in _PATH_COUNTS and event not in _NEVER) or (folder := _folder.get()) is None:
        return
    if event in _NEVER or not (
        all(_is_inside(path, folder) for path in arguments[: _PATH_COUNTS[event]])
        or _is_for_an_own_path()
    ):
        raise PermissionError(errno.EACCES, "Refused while fuzzing")


def _is_inside(path, folder):
    if isinstance(path, int):  # it is open already
        return True
    return Path(os.path.realpath(os.fsdecode(path or "."))).is_relative_to(folder)


def _is_for_an_own_path():
    frame = sys._getframe()
    while frame and not frame.f_globals.get("__name__", "").startswith(_OWN_PATHS):
        frame = frame.f_back
    return frame is not None
