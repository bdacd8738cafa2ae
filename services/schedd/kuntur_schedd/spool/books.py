"""What the spool needs of the schedd around it."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from kuntur_schedd.queue import Queue
from kuntur_schedd.records import SpoolRecord


@dataclass(frozen=True, slots=True)
class Books:
    queue: Queue
    record: Callable[[SpoolRecord], None]
    committed: Callable[[], Awaitable[None]]
    """Returns when all that has been recorded is in the log."""
