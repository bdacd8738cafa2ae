"""What the bindings raise. Scripts catch these by HTCondor's names, or by Python's own."""

import contextlib
from abc import ABCMeta
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, ClassVar

from kuntur.errors import InputError, KunturError


class HTCondorException(Exception):
    """Where Kuntur refused or failed, its own error is the `__cause__`."""


class HTCondorValueError(HTCondorException, ValueError, RuntimeError):
    """A description, an expression or an argument was refused."""


class HTCondorIOError(HTCondorException, OSError, RuntimeError, ValueError):
    """The pool turned a request down, or it or a file could not be reached."""


class HTCondorLocateError(HTCondorException, OSError, RuntimeError, ValueError):
    """There is no such pool or daemon."""


class ClassAdException(Exception):
    pass


class ClassAdParseError(ClassAdException, SyntaxError, ValueError, RuntimeError):
    pass


@contextlib.contextmanager
def translated(
    refused: type[Exception] = HTCondorValueError, failed: type[Exception] = HTCondorIOError
) -> Iterator[None]:
    try:
        yield
    except KunturError as error:
        kind = refused if isinstance(error, InputError) else failed
        raise kind("\n".join([str(error), *getattr(error, "__notes__", ())])) from error


def absent(owner: str, name: str, lacking: Mapping[str, str]) -> AttributeError:
    """`lacking` maps HTCondor's names, set apart by blanks, to what there is instead."""
    for names, instead in lacking.items():
        if name in names.split():
            return AttributeError(f"Kuntur's bindings lack {owner}.{name}: {instead}")
    return AttributeError(f"{owner!r} has no attribute {name!r} in Kuntur's bindings")


class _Explaining(ABCMeta):
    _lacking: Mapping[str, str]

    if not TYPE_CHECKING:

        def __getattr__(cls, name: str) -> object:
            raise absent(cls.__name__, name, cls._lacking)


class Partial(metaclass=_Explaining):
    """A class that says so when it is asked for a member that only HTCondor's has."""

    _lacking: ClassVar[Mapping[str, str]] = {}

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> object:
            raise absent(type(self).__name__, name, self._lacking)
