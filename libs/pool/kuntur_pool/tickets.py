"""A ticket: one file with all that its holder needs to reach a pool. It is a secret."""

import stat
import warnings
from dataclasses import dataclass
from pathlib import Path

from kuntur_bus.credentials import Credentials
from kuntur_pool.disk import Owner, Stored, load, store
from kuntur_pool.errors import ExposedTicketWarning
from kuntur_pool.keys import KeyFile
from kuntur_pool.layout import Endpoint
from kuntur_proto.subjects import Address, Role

PEER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}"
"""What a pool may be called in a grid resource. It cannot lead out of `peers`."""


@dataclass(frozen=True, slots=True)
class Ticket:
    servers: tuple[str, ...]
    """NATS URLs."""
    credentials: tuple[Credentials, ...]
    ca: str | None = None
    """The certificate, as PEM text, of the authority that vouches for the servers."""
    schedd: str | None = None
    """The one that its holder's commands go to, unless they name another."""

    def credentials_of(self, role: Role) -> Credentials | None:
        return next((own for own in self.credentials if own.principal.role is role), None)

    @property
    def holder(self) -> str:
        return ", ".join(str(Address(*own.principal)) for own in self.credentials)


class _TicketFile(Stored, frozen=True):
    servers: tuple[str, ...]
    credentials: tuple[KeyFile, ...]
    ca: str | None = None
    schedd: str | None = None

    def __post_init__(self) -> None:
        if not self.servers:
            raise ValueError("it names no server")
        for url in self.servers:
            Endpoint.of_url(url)
        if not self.credentials:
            raise ValueError("it holds no credentials")
        if self.schedd == "":
            raise ValueError("its 'schedd' is empty")
        if self.ca is not None:
            import ssl

            try:
                ssl.create_default_context(cadata=self.ca or "?")
            except (ssl.SSLError, TypeError):
                raise ValueError("its 'ca' is not a certificate") from None


def peer_file(pool: Path, name: str) -> Path:
    """Where a pool's directory has its router's ticket for another pool."""
    return pool / "peers" / f"{name}.json"


def read_ticket(path: Path) -> Ticket | None:
    """None if there is no such file. Raises PoolError for one that cannot be used."""
    file = load(path, _TicketFile, "ask the admin of its pool for a new ticket")
    if file is None:
        return None
    if path.stat().st_mode & (stat.S_IRGRP | stat.S_IROTH):
        text = f"other accounts can read the ticket {path}, and act as its holder; chmod 600 it"
        warnings.warn(text, ExposedTicketWarning, stacklevel=1)
    credentials = tuple(keys.credentials() for keys in file.credentials)
    return Ticket(file.servers, credentials, file.ca, file.schedd)


def write_ticket(path: Path, ticket: Ticket, owner: Owner | None = None) -> None:
    """Only the file's owner can read it."""
    keys = tuple(map(KeyFile.of, ticket.credentials))
    store(path, _TicketFile(ticket.servers, keys, ticket.ca, ticket.schedd), owner=owner)
