"""Reading the files of a running job. Its owner asks the startd that runs it."""

from typing import Annotated

from msgspec import Meta

from kuntur_proto.jobs import Count, JobId
from kuntur_proto.wire import Message

Offset = Annotated[int, Meta(ge=-(2**62), le=2**62)]
"""From the start of a file, or if negative from its end. One past its end stands for its start,
because the file has been written anew."""


class Tail(Message, frozen=True):
    """Answered with an `Excerpt`, or with `NoSuchRun`."""

    schedd: str
    job: JobId
    start: Offset
    file: bytes = b""
    """Relative to the directory that the job has started in. Empty for stdout or stderr."""
    stderr: bool = False
    follow: bool = False
    """Waits a while for data, and keeps the file readable for a while after the run has ended."""
    run: Count | None = None
    """From the last answer, so that a later run is not taken for the same."""


class Excerpt(Message, frozen=True):
    offset: Count = 0
    data: bytes = b""
    more: bool = False
    """The file goes on already."""
    run: Count = 0
    final: bool = False
    """The run has ended, and this is the end of the file."""

    @property
    def end(self) -> int:
        return self.offset + len(self.data)


class NoSuchRun(Message, frozen=True):
    """It has not reached this startd yet, or has left it."""
