"""How a service shows its own machine that it is at work: to `kuntur health`, and to systemd."""

import contextlib
import os
import socket
import time
from pathlib import Path

from msgspec.structs import replace

from kuntur_pool.disk import Stored, load, store
from kuntur_pool.errors import PoolError
from kuntur_pool.roster import Process

BEAT_S = 1.0
STARTING = "is starting"
LOOP_DEATHS = 3
"""So many in a short time are a crash loop."""
_SILENCE_S = 30.0
_RECENT_S = 600.0
_FILE = "pulse.json"


class Pulse(Stored, frozen=True):
    """Its file is touched at each beat."""

    role: str
    process: Process
    trouble: str | None
    metrics: str | None = None
    deaths: tuple[float, ...] = ()
    """When this state directory was lately found left behind by a process that had failed."""


class Heart:
    def __init__(self, state: Path, role: str) -> None:
        self._file, self._role = state / _FILE, str(role)
        self._shown: tuple[str | None, str | None] | None = None
        self._deaths: tuple[float, ...] = ()
        with contextlib.suppress(PoolError):
            if last := load(self._file, Pulse, "delete it"):
                self._deaths = (*last.deaths, time.time())
        self.beat(STARTING)

    def recent_deaths(self) -> tuple[float, ...]:
        return tuple(at for at in self._deaths if at > time.time() - _RECENT_S)

    def stop(self) -> None:
        with contextlib.suppress(OSError):
            self._file.unlink()

    def beat(self, trouble: str | None, metrics: str | None = None) -> None:
        # A full disk is for the check to show, and no reason to stop.
        with contextlib.suppress(OSError, PoolError):
            if (trouble, metrics) != self._shown:
                me = Process.of(os.getpid())
                store(self._file, Pulse(self._role, me, trouble, metrics, self.recent_deaths()))
                self._shown = trouble, metrics
            os.utime(self._file)


def checked_pulses(state_folder: Path) -> list[Pulse]:
    """Of each service that lives here. A long silence counts as its trouble."""
    found = []
    for pulse, silent_s in pulses(state_folder):
        is_hung = not pulse.trouble and silent_s > _SILENCE_S
        trouble = f"has given no sign for {silent_s:.0f} s" if is_hung else pulse.trouble
        found.append(replace(pulse, trouble=trouble))
    return found


def pulses(state_folder: Path) -> list[tuple[Pulse, float]]:
    """Of the services that live here, each with the seconds since its last beat."""
    found = []
    for file in sorted(state_folder.glob(f"*/{_FILE}")):
        if (pulse := load(file, Pulse, "delete it")) and pulse.process.is_alive():
            with contextlib.suppress(FileNotFoundError):
                found.append((pulse, time.time() - file.stat().st_mtime))
    return found


def tell_systemd(address: str | None) -> None:
    """sd_notify(3), to the address in NOTIFY_SOCKET."""
    if address:
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as line:
            line.sendto(b"READY=1", "\0" + address[1:] if address[0] == "@" else address)
