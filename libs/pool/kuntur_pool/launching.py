"""How a deputy starts programs: always alike, and saying why when one cannot start."""

import contextlib
import errno
import os
import signal
import stat

from kuntur_pool.parcels import NEVER_BLOCK

CRLF = "its first line ends in CRLF, as on Windows; convert the file, for example with dos2unix"


def forget_inheritance() -> None:
    """Programs start alike however the service was started, such as under nohup."""
    os.umask(0o022)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, signal.SIG_DFL)


def diagnose(path: bytes, number: int) -> str:
    """The kernel's own words blame the program for what its interpreter lacks."""
    line = first_line(path)
    if number == errno.ENOENT and line.endswith(b"\r"):
        return CRLF
    if number == errno.ENOENT and (words := line[2:].split()):
        return f"its interpreter '{os.fsdecode(words[0])}' does not exist"
    if number == errno.ENOENT and os.path.exists(path):
        return "the dynamic loader that it was built for does not exist"
    if number == errno.ENOEXEC:
        return (
            "it is not a program for this machine; a script must begin with a line like #!/bin/sh"
        )
    if number == errno.EACCES and os.path.isfile(path) and not os.access(path, os.X_OK):
        return "it is not executable; chmod +x makes it so"
    return ""


def first_line(path: bytes) -> bytes:
    """Of a script. Empty for anything else."""
    with contextlib.suppress(OSError), open(os.open(path, os.O_RDONLY | NEVER_BLOCK), "rb") as file:
        if stat.S_ISREG(os.fstat(file.fileno()).st_mode) and file.read(2) == b"#!":
            return b"#!" + file.readline(256).removesuffix(b"\n")
    return b""
