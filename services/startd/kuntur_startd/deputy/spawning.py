"""Starting a job's process, or saying why it cannot start."""

import contextlib
import errno
import os
import socket
import stat
import subprocess
import time
from collections.abc import Callable
from typing import TypeVar

from msgspec.structs import replace

from kuntur_bus.clock import monotonic
from kuntur_pool.launching import CRLF, diagnose, first_line
from kuntur_pool.parcels import NEVER_BLOCK, FileError, blaming
from kuntur_proto.jobs import Evicted, Failed, HoldCode
from kuntur_proto.reasons import clip
from kuntur_startd.deputy.calls import Done, Launcher, Lend, Program
from kuntur_startd.deputy.tracking import Confined, Traced, starting

_BUSY_PAUSES_S = (0.001, 0.01, 0.1, 0.5)
_CHECK_S = 60

_Streams = tuple[int, int, int]
_T = TypeVar("_T")


def spawn(
    program: Program, deadline: float, tracker: Traced | Confined
) -> subprocess.Popen[bytes] | Failed | Evicted:
    return _with_streams(program, deadline, lambda s: _start(program, s, deadline, tracker))


def lend(call: Lend, scratch: bytes) -> Done | Failed | Evicted:
    program = call.execute.program

    def send(streams: _Streams) -> Done:
        with blaming(_shown(program)):
            _make_executable(program)
        for path in call.shown:
            with blaming(path):
                os.stat(path)
        with blaming(scratch):
            if call.uid != os.geteuid():
                _give_away(scratch, call.uid, call.gid)
            with socket.socket(socket.AF_UNIX) as end:
                end.connect(call.address)
                socket.send_fds(end, [b"."], streams)
        return Done()

    return _with_streams(program, call.execute.deadline, send)


def _with_streams(
    program: Program, deadline: float, start: Callable[[_Streams], _T]
) -> _T | Failed | Evicted:
    action, code = "enter the initial directory", HoldCode.INITIAL_DIRECTORY_ERROR
    try:
        with contextlib.ExitStack() as opened:
            with blaming(program.directory):
                os.stat(os.path.join(program.directory, b"."))
            if monotonic() >= deadline:  # by now these files may be another run's
                return _too_late()
            action, code = "open the input", HoldCode.CANNOT_OPEN_INPUT
            stdin = _open(program, program.stdin, os.O_RDONLY, opened)
            action, code = "open the output", HoldCode.CANNOT_OPEN_OUTPUT
            writing = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if program.resumed else os.O_TRUNC)
            stdout = stderr = _open(program, program.stdout, writing, opened)
            if program.stderr != program.stdout:
                stderr = _open(program, program.stderr, writing, opened)
                if os.path.sameopenfile(stdout, stderr):
                    stderr = stdout
            action, code = "start", HoldCode.CANNOT_CREATE_PROCESS
            return start((stdin, stdout, stderr))
    except FileError as error:
        return error.failure(action, "execute", code)


def unstarted(program: Program, code: int) -> Failed | None:
    """Whether an exit code is that of a go-between which never reached the job's program."""
    if launcher := program.launcher:
        return _launcher_failure(program, launcher) if code == launcher.code else None
    return _unstarted_script(program) if code == 127 else None


def _launcher_failure(program: Program, launcher: Launcher) -> Failed | None:
    with starting:
        check = subprocess.Popen(
            launcher.check,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            env=program.environment,
            start_new_session=True,
        )
    with check:
        try:
            words = " ".join(
                check.communicate(timeout=_CHECK_S)[1].decode(errors="replace").split()
            )
        except subprocess.TimeoutExpired:
            check.kill()
            return None
    reason = clip(f"{launcher.failure.reason}: {words}")
    return replace(launcher.failure, reason=reason) if check.returncode else None


def _unstarted_script(program: Program) -> Failed | None:
    """For an exit code of 127, which is all that `#!/usr/bin/env` makes of a CRLF line."""
    if not first_line(program.argv[0]).endswith(b"\r"):
        return None
    error = FileError(_shown(program), errno.ENOENT, CRLF)
    return error.failure("start", "execute", HoldCode.CANNOT_CREATE_PROCESS)


def _open(program: Program, name: bytes, flags: int, opened: contextlib.ExitStack) -> int:
    with blaming(path := os.path.join(program.directory, name)):
        descriptor = os.open(path, flags | NEVER_BLOCK, 0o666)
        opened.callback(os.close, descriptor)
        os.set_blocking(descriptor, True)
        if flags == os.O_RDONLY and stat.S_ISDIR(os.fstat(descriptor).st_mode):
            raise FileError(path, errno.EISDIR)
    return descriptor


def _start(
    program: Program, streams: _Streams, deadline: float, tracker: Traced | Confined
) -> subprocess.Popen[bytes] | Evicted:
    path = program.argv[0]
    pauses_s = iter(_BUSY_PAUSES_S)
    while True:
        try:
            _make_executable(program)
            if program.launcher:
                os.makedirs(program.launcher.workspace, exist_ok=True)
            with tracker.cradle():
                if monotonic() >= deadline:
                    return _too_late()
                # With only these arguments, subprocess uses vfork.
                return subprocess.Popen(
                    (program.launcher or program).argv,
                    stdin=streams[0],
                    stdout=streams[1],
                    stderr=streams[2],
                    cwd=program.directory,
                    env=program.environment,
                    start_new_session=True,
                )
        except ValueError:
            cause = "its name, arguments or environment contain NUL"
            raise FileError(_shown(program), errno.EINVAL, cause) from None
        except OSError as error:
            number = error.errno or errno.EIO
            # Another job, between vfork and exec, may hold the descriptor that wrote this file.
            if number != errno.ETXTBSY or not (pause_s := next(pauses_s, 0)):
                raise FileError(_shown(program), number, diagnose(path, number)) from None
            time.sleep(pause_s)


def _make_executable(program: Program) -> None:
    if program.transferred:
        os.chmod(program.argv[0], os.stat(program.argv[0]).st_mode | 0o500)


def _give_away(scratch: bytes, uid: int, gid: int) -> None:
    os.chown(scratch, uid, gid)
    for directory, folders, files in os.walk(scratch):
        for name in (*folders, *files):
            os.chown(os.path.join(directory, name), uid, gid, follow_symlinks=False)


def _too_late() -> Evicted:
    return Evicted("the lease from the schedd ended before the job could start")


def _shown(program: Program) -> bytes:
    return os.path.basename(program.argv[0]) if program.transferred else program.argv[0]
