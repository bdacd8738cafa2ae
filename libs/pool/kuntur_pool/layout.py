"""Where a pool's NATS servers are and how they are reached. Its home keeps this in `bus.json`."""

import ipaddress
import re
from typing import NamedTuple, Self

import msgspec

from kuntur_pool.disk import Stored

CLIENT_PORT, ROUTE_PORT = 4222, 6222
LOOPBACK = "127.0.0.1"
ACCOUNT = "KUNTUR"

_ENDPOINT = re.compile(
    r"(?:(?P<name>[\w-]{1,63}(?:\.[\w-]{1,63})*\.?)|\[(?P<ipv6>[0-9A-Fa-f:.]+)\])"
    r"(?::(?P<port>[0-9]{1,5}))?",
    re.ASCII,
)


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, default_port: int = CLIENT_PORT) -> Self:
        """HOST or HOST:PORT. Raises ValueError."""
        found = _ENDPOINT.fullmatch(text)
        if not found or not 0 < (port := int(found["port"] or default_port)) < 1 << 16:
            raise ValueError(f"'{text}' is not HOST or HOST:PORT, such as 10.0.0.1 or [::1]:4222")
        if found["ipv6"]:
            ipaddress.IPv6Address(found["ipv6"])
        return cls(found["name"] or found["ipv6"], port)

    @classmethod
    def of_url(cls, url: str) -> Self:
        """Raises ValueError."""
        scheme, _, rest = url.partition("://")
        if scheme not in ("nats", "tls") or not _ENDPOINT.fullmatch(rest):
            raise ValueError(f"'{url}' is not a server's URL, such as tls://example.org:4222")
        return cls.parse(rest)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def url(self, tls: bool) -> str:
        return f"{'tls' if tls else 'nats'}://{self}"

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.host).is_loopback
        except ValueError:
            return self.host == "localhost"

    @property
    def is_everywhere(self) -> bool:
        return self.host in ("0.0.0.0", "::")


class Server(msgspec.Struct, frozen=True):
    reached_at: Endpoint
    listens_at: Endpoint | None = None
    """None for a server that somebody else has configured."""
    route: Endpoint | None = None
    """Where the others of its cluster reach it."""


class Layout(Stored, frozen=True):
    servers: tuple[Server, ...]
    tls: bool = False
    ca: str | None = None
    """As PEM text. With `tls` and without this, the machine's own authorities vouch."""
    account: str = ACCOUNT
    store: str = "."
    schedd: str | None = None
    """The default of those who hold a ticket."""
    on_change: str | None = None
    """A shell command that brings the users file to the servers."""
    from_knobs: bool = False
    """`kuntur up` has made this, and makes it anew at each start."""

    @property
    def is_foreign(self) -> bool:
        return self.servers[0].listens_at is None

    @property
    def urls(self) -> tuple[str, ...]:
        return tuple(server.reached_at.url(self.tls) for server in self.servers)

    @property
    def urls_from_home(self) -> tuple[str, ...]:
        """A machine need not be able to resolve its own name."""
        listens_at = self.servers[0].listens_at
        if self.from_knobs and listens_at and listens_at.is_everywhere:
            return (Endpoint(LOOPBACK, listens_at.port).url(self.tls),)
        return self.urls
