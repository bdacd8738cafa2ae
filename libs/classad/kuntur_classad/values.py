"""The values that Python has no type for, and the byte view of strings."""

from dataclasses import dataclass
from enum import Enum
from typing import Final


class Special(Enum):
    UNDEFINED = "undefined"
    ERROR = "error"

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return self.name

    def __str__(self) -> str:
        return self.value


UNDEFINED: Final = Special.UNDEFINED
ERROR: Final = Special.ERROR


@dataclass(frozen=True, slots=True)
class AbsTime:
    """An instant in seconds since the epoch, and its zone in seconds east of UTC."""

    seconds: int
    offset: int = 0


@dataclass(frozen=True, slots=True)
class RelTime:
    seconds: float


def is_true(value: object) -> bool:
    """Whether a policy with this value holds: true, or a number other than zero."""
    return value is True or (isinstance(value, (int, float)) and value != 0)


def to_bytes(text: str) -> bytes:
    """A string as HTCondor holds it: sizes, offsets and order are those of these bytes."""
    try:
        return text.encode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return text.encode("utf-8", "surrogatepass")


def from_bytes(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def fold_case(text: str) -> str:
    """Lower case for ASCII letters only, which is how names and `==` ignore case."""
    return text.lower() if text.isascii() else from_bytes(to_bytes(text).lower())
