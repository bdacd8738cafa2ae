"""Reading a user log, Kuntur's or HTCondor's, while it is being written."""

import os
import re
import time
from calendar import timegm
from pathlib import Path
from typing import NamedTuple

from kuntur_classad import Diagnostic, InputError
from kuntur_proto.jobs import JobId

_END = re.compile(rb"^\.\.\.\r?\n", re.MULTILINE)
# Events about a whole cluster have the proc -1, and logs of old have dates without a year.
_HEADER = re.compile(
    r"^(?P<number>\d{3}) \((?P<cluster>-?\d{1,18})\.(?P<proc>-?\d{1,18})\.-?\d+\) "
    r"(?:(?P<year>\d{4})-)?(?P<month>0[1-9]|1[0-2])[-/](?P<day>\d\d)[ T]"
    r"(?P<hour>\d\d):(?P<minute>\d\d):(?P<second>\d\d)(?P<fraction>\.\d+)?(?P<utc>Z)? ",
    re.MULTILINE | re.ASCII,
)
_OTHER_FORMATS = {b"<?xml": "XML", b"<c>": "XML", b"{": "JSON"}


class LogEvent(NamedTuple):
    number: int
    job: JobId
    at: float
    text: str
    """All its lines, without the closing dots."""
    end: int
    """The offset in the file at which the next event starts."""

    @property
    def body(self) -> str:
        """What follows the time."""
        return _HEADER.sub("", self.text, count=1)


class LogReader:
    """Keeps no file open. It starts anew if the log is replaced or emptied."""

    def __init__(self, path: str | os.PathLike[str], offset: int = 0) -> None:
        self._path = Path(path).absolute()
        self._offset = offset
        self._inode: int | None = None

    def read(self) -> list[LogEvent]:
        """The whole events added since the last call; none while there is no such file.

        Text that is no event, such as a writer leaves when it dies, is passed over. Raises
        OSError if the file cannot be read, and InputError if it is a log in XML or JSON.
        """
        data, start, events = self._unread(), 0, []
        for end in _END.finditer(data):
            text = data[start : end.start()].decode(errors="replace").replace("\r\n", "\n")
            start = end.end()
            if event := _event(text, self._offset + start):
                events.append(event)
        if self._offset == 0 and not events:
            self._refuse_other_formats(data)
        self._offset += start
        return events

    def _unread(self) -> bytes:
        try:
            file = self._path.open("rb")
        except FileNotFoundError:
            return b""
        with file:
            status = os.fstat(file.fileno())
            if status.st_size < self._offset or self._inode not in (None, status.st_ino):
                self._offset = 0
            self._inode = status.st_ino
            file.seek(self._offset)
            return file.read(status.st_size - self._offset)

    def _refuse_other_formats(self, data: bytes) -> None:
        for opening, name in _OTHER_FORMATS.items():
            if data.startswith(opening):
                hint = "Kuntur reads user logs in HTCondor's default format, which is text"
                raise InputError(Diagnostic(f"{self._path} is in {name}", hint=hint))


def _event(text: str, end: int) -> LogEvent | None:
    headers = list(_HEADER.finditer(text := text.removeprefix("\ufeff")))
    if not headers:
        return None
    header = headers[-1]  # any before it began an event that was never finished
    job = JobId(int(header["cluster"]), int(header["proc"]))
    return LogEvent(int(header["number"]), job, _time(header), text[header.start() :], end)


def _time(header: re.Match[str]) -> float:
    year = max(1, int(header["year"] or time.localtime().tm_year))
    month, day, hour, minute, second = map(
        int, header.group("month", "day", "hour", "minute", "second")
    )
    parts = (year, month, day, hour, minute, second, 0, 0, -1)
    whole = timegm(parts) if header["utc"] else time.mktime(parts)
    return whole + float(header["fraction"] or 0)
