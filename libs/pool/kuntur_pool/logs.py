"""The log files of a pool's processes."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from kuntur_pool.disk import CHECK_DISK
from kuntur_pool.errors import explained

MAX_LOG_BYTES = 10 << 20
_TAIL_LINES, _TAIL_BYTES = 12, 8192


class Log:
    """What is written to a log file from now on."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._start = path.stat().st_size if path.exists() else 0

    def open(self) -> BinaryIO:
        with explained(f"write {self.path}", CHECK_DISK):
            return self.path.open("ab")

    def text(self) -> str:
        try:
            with self.path.open("rb") as file:
                was_rotated = os.fstat(file.fileno()).st_size < self._start
                file.seek(0 if was_rotated else self._start)
                return file.read().decode(errors="replace")
        except FileNotFoundError:
            return ""

    def last_line(self) -> str:
        """Of the whole file: the last that begins at the margin."""
        with self.path.open("rb") as file:
            file.seek(max(0, self._start - _TAIL_BYTES))
            lines = file.read(_TAIL_BYTES).decode(errors="replace").splitlines()
        return next((line for line in reversed(lines) if line[:1].strip()), "")

    def ending(self) -> str:
        """The last lines, worded as the rest of a sentence about a failure."""
        lines = self.text().splitlines()[-_TAIL_LINES:]
        if not lines:
            return f"it wrote nothing to {self.path}"
        return "\n    ".join([f"{self.path} ends:", *lines])


def rotate(path: Path) -> None:
    """Moves a full log's text to NAME.old. Its writer appends, so it need not be told."""
    if path.stat().st_size > MAX_LOG_BYTES:
        shutil.copyfile(path, path.with_name(f"{path.name}.old"))
        os.truncate(path, 0)
