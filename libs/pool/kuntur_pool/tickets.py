"""A ticket: one file with all that its holder needs to reach a pool. It is a secret."""

from dataclasses import dataclass
from pathlib import Path

from kuntur_bus.credentials import Credentials
from kuntur_pool.disk import Stored, load, store
from kuntur_pool.keys import KeyFile
from kuntur_proto.subjects import Role

PEER_NAME = r"[A-Za-z0-9_][A-Za-z0-9_.:-]{0,199}"
"""What a pool may be called in a grid resource. It cannot lead out of `peers`."""


@dataclass(frozen=True, slots=True)
class Ticket:
    servers: tuple[str, ...]
    """NATS URLs."""
    credentials: tuple[Credentials, ...]
    ca: str | None = None
    """The certificate, as PEM text, of the authority that vouches for the servers."""

    def credentials_of(self, role: Role) -> Credentials | None:
        return next((own for own in self.credentials if own.principal.role is role), None)


class _TicketFile(Stored, frozen=True):
    servers: tuple[str, ...]
    credentials: tuple[KeyFile, ...]
    ca: str | None = None

    def __post_init__(self) -> None:
        if not self.servers:
            raise ValueError("it names no server")


def peer_file(pool: Path, name: str) -> Path:
    """Where a pool's directory has its router's ticket for another pool."""
    return pool / "peers" / f"{name}.json"


def read_ticket(path: Path) -> Ticket | None:
    """None if there is no such file. Raises PoolError for one that cannot be used."""
    file = load(path, _TicketFile, "ask the admin of its pool for a new ticket")
    if file is None:
        return None
    return Ticket(file.servers, tuple(k.credentials() for k in file.credentials), file.ca)


def write_ticket(path: Path, ticket: Ticket) -> None:
    """Only the file's owner can read it."""
    store(path, _TicketFile(ticket.servers, tuple(map(KeyFile.of, ticket.credentials)), ticket.ca))
