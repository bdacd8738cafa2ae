"""How far a schedd has seen its log reach, noted outside NATS.

nats-server cuts a damaged file back to its last sound message, and starts as if the rest had never
been. Only a witness can tell such a log from a whole one.
"""

import contextlib
import os
from pathlib import Path

_FILE = "log-reach"
_DIGITS = 20


class Reach:
    """Not synced, and written only after the commit: it may be too low, but never too high."""

    def __init__(self, state: Path) -> None:
        self.path = state / _FILE
        self.number = 0
        self._descriptor: int | None = None
        with contextlib.suppress(OSError, ValueError):
            self.number = int(self.path.read_bytes())

    def note(self, number: int) -> None:
        if number <= self.number:
            return
        self.number = number
        with contextlib.suppress(OSError):
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600)
            os.pwrite(self._descriptor, b"%0*d\n" % (_DIGITS, number), 0)


def forget_reaches(state_folder: Path) -> None:
    """For a pool that goes back on purpose."""
    for path in state_folder.glob(f"*/{_FILE}"):
        path.unlink()
