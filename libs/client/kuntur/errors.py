"""What the client raises, sorted by what the caller may conclude."""

from kuntur_classad import Diagnostic


class KunturError(Exception):
    """A request was not seen through. `diagnostic` says why, and what to do next."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.diagnostic = Diagnostic(message, hint=hint)

    def __str__(self) -> str:
        return str(self.diagnostic)


class UnavailableError(KunturError):
    """The pool or one of its services cannot be reached. Nothing was changed."""


class RefusedError(KunturError):
    """The request was understood and turned down. Nothing was changed."""


class OutcomeUnknownError(KunturError):
    """A change was sent but never answered. Look at the queue before asking for it again."""
