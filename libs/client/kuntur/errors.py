"""What the client raises, sorted by what the caller may conclude."""

import sys
import warnings
from collections.abc import Iterable

from kuntur_classad.diagnostic import Diagnostic, InputError, KunturError

__all__ = [
    "InputError",
    "KunturError",
    "OutcomeUnknownError",
    "RefusedError",
    "SubmitWarning",
    "UnavailableError",
    "WaitTimeoutError",
    "warn",
]


class _RequestError(KunturError):
    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(Diagnostic(message, hint=hint))
        self.args = (message, hint)  # for pickle


class UnavailableError(_RequestError):
    """The pool or one of its services cannot be reached. Nothing was changed."""


class RefusedError(_RequestError):
    """The request was understood and turned down. Nothing was changed."""


class OutcomeUnknownError(_RequestError):
    """A change was sent but never answered. Look at the queue before asking for it again."""


class WaitTimeoutError(_RequestError, TimeoutError):
    """The time for a wait is up. The jobs are left as they are."""


class SubmitWarning(UserWarning):
    """The jobs are accepted, but something in them looks like a mistake."""


def warn(doubts: Iterable[Diagnostic]) -> None:
    """At the line that called into this package."""
    level = 2
    while _is_ours(sys._getframe(level - 1).f_globals.get("__package__")):
        level += 1
    for doubt in doubts:
        warnings.warn(str(doubt), SubmitWarning, stacklevel=level)


def _is_ours(package: object) -> bool:
    return str(package).partition(".")[0] == __package__
