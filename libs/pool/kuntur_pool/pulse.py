"""How a service shows its own machine that it is at work: to `kuntur health`, and to systemd."""

import contextlib
import os
import socket
import time
from pathlib import Path

from kuntur_pool.disk import Stored, load, store
from kuntur_pool.errors import PoolError
from kuntur_pool.roster import Process

BEAT_S = 1.0
_SILENCE_S = 30.0
_FILE = "pulse.json"


class Pulse(Stored, frozen=True):
    """Its file is touched at each beat."""

    role: str
    process: Process
    trouble: str | None


class Heart:
    def __init__(self, state: Path, role: str) -> None:
        self._file, self._role = state / _FILE, str(role)
        self._trouble: str | None = None
        self.beat("is starting")

    def beat(self, trouble: str | None) -> None:
        # A full disk is for the check to show, and no reason to stop.
        with contextlib.suppress(OSError, PoolError):
            if trouble != self._trouble:
                store(self._file, Pulse(self._role, Process.of(os.getpid()), trouble))
                self._trouble = trouble
            os.utime(self._file)


def troubles(state_folder: Path) -> list[tuple[str, str | None]]:
    """The role of each service that lives here, and what is wrong with it."""
    found = []
    for file in sorted(state_folder.glob(f"*/{_FILE}")):
        if (pulse := load(file, Pulse, "delete it")) and pulse.process.is_alive():
            silent_s = time.time() - file.stat().st_mtime
            is_hung = not pulse.trouble and silent_s > _SILENCE_S
            trouble = f"has given no sign for {silent_s:.0f} s" if is_hung else pulse.trouble
            found.append((pulse.role, trouble))
    return found


def tell_systemd(address: str | None) -> None:
    """sd_notify(3), to the address in NOTIFY_SOCKET."""
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
