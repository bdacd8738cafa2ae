"""What can go wrong on the bus."""

from kuntur_proto.wire import Refusal

RESTORE = "'kuntur restore --force FILE' brings back what 'kuntur backup' has saved"
"""The cure for a damaged store."""


class BusError(Exception):
    """The text is a whole sentence for a person."""


class NoConnectionError(BusError):
    """The server cannot be reached. Nothing was sent."""


class NotAdmittedError(NoConnectionError):
    """The credentials or the server's certificate were refused. Waiting does not cure that."""


class NoListenerError(BusError):
    """Nobody listens at the address. Nothing was delivered."""


class NoAnswerError(BusError):
    """The request was sent, and may or may not have been carried out."""


class RefusedError(BusError):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.reason)
        self.refusal = refusal


class StoreRefusedError(BusError):
    """The server did not store a message, and said why."""


class DeposedError(BusError):
    """Another writer has taken over the log. This one must not act again."""


class DamagedStoreError(BusError):
    """What is stored has a gap or cannot be read. Going on would lose jobs silently."""
