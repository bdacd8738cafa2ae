"""What can go wrong with a pool's directory and processes."""

from collections.abc import Iterator
from contextlib import contextmanager


class PoolError(Exception):
    """The text names the place, the cause and the cure."""


class ExposedTicketWarning(UserWarning):
    pass


@contextmanager
def explained(action: str, cure: str) -> Iterator[None]:
    """Turns a refusal by the operating system into "cannot ACTION: why; CURE"."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if error.filename and str(error.filename) not in action:
            cause = f"{error.filename}: {cause}"
        raise PoolError(f"cannot {action}: {cause}; {cure}") from None
