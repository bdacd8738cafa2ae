"""Who speaks on the bus, and the subjects that they speak on.

A message's subject ends in its sender, and the server lets each principal publish only under its
own name. That is the whole of identity: no field of a message says who sent it.
"""

import re
from collections.abc import Container
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

EVERYONE = "@all"
"""In place of a name or an instance. No escaped name contains an `@`."""

ANY_INSTANCE = "@any"
"""In place of an instance: standbys hear it too. The first answer counts."""

_ADMIN = "admin"
_MAX_ABOUT_CHARS = 255
"""A subject of more than 4 KiB, once escaped, closes the connection for good."""
_SPELLINGS = [chr(n) if re.match(rb"[\w-]", bytes([n])) else f"%{n:02X}" for n in range(256)]
"""Of each byte in a token."""
_PLAIN = re.compile(r"[\w-]+", re.ASCII)
_ESCAPED = re.compile(rb"%([0-9A-F]{2})")


class Role(StrEnum):
    USER = "user"
    COLLECTOR = "collector"
    NEGOTIATOR = "negotiator"
    SCHEDD = "schedd"
    STARTD = "startd"
    ROUTER = "job-router"
    ARCHIVIST = "archivist"
    """`kuntur backup` and `restore`, in the pool's home."""
    WEB = "web"
    """The dashboard. It may ask what a user may ask, and change nothing."""
    ADS = "ads"
    """Only an addressee: whoever keeps a copy of the pool's ads."""


SERVICE_ROLES = sorted(map(str, set(Role) - {Role.USER, Role.ARCHIVIST, Role.ADS}))


class Principal(NamedTuple):
    """A holder of credentials. Replicas of a service share one, and differ by instance."""

    role: Role
    name: str

    def __str__(self) -> str:
        return f"{self.role} {self.name}"

    @property
    def token(self) -> str:
        return f"{self.role}.{escape(self.name)}"

    @property
    def signature(self) -> str:
        """How the subjects of its messages end."""
        return self.token


class Signer(Principal):
    """A user, with what the server lets them add to their signature. Equal to that user."""

    is_admin = False
    uid: int | None = None
    """Of their account, if it is assigned."""

    @property
    def signature(self) -> str:
        name = escape(self.name) if self.uid is None else f"{escape(self.name)}={self.uid}"
        return f"{_ADMIN if self.is_admin else self.role}.{name}"


def signing(principal: Principal, is_admin: bool = False, uid: int | None = None) -> Principal:
    if principal.role is not Role.USER:
        return principal
    signer = Signer(*principal)
    signer.is_admin, signer.uid = is_admin, uid
    return signer


class Address(NamedTuple):
    role: Role
    name: str | None = None
    """None addresses everyone in the role."""

    def __str__(self) -> str:
        return f"{self.role} {self.name}" if self.name not in (None, POOL) else str(self.role)

    @property
    def token(self) -> str:
        return f"{self.role}.{EVERYONE if self.name is None else escape(self.name)}"


POOL = "pool"
"""The name of the services that a pool has one of."""

COLLECTOR = Address(Role.COLLECTOR, POOL)
NEGOTIATOR = Address(Role.NEGOTIATOR, POOL)
ROUTER = Address(Role.ROUTER, POOL)
WEB = Address(Role.WEB, POOL)
ADS = Address(Role.ADS)


def is_admin(sender: Principal, super_users: Container[str]) -> bool:
    """The account that a service happens to run as has no part in this."""
    return (isinstance(sender, Signer) and sender.is_admin) or (
        sender.role is Role.USER and sender.name in super_users
    )


def is_guest(principal: Principal) -> bool:
    """The router of another pool. It may place copies in schedds, read ads and send its own."""
    return principal.role is Role.ROUTER and principal.name != POOL


@lru_cache(maxsize=1 << 15)
def escape(name: str) -> str:
    """Any text as one subject token, which is also safe as a file or stream name."""
    if _PLAIN.fullmatch(name):
        return name
    if not name:
        raise ValueError("a name on the bus cannot be empty")
    return name.encode(errors="surrogateescape").decode("latin-1").translate(_SPELLINGS)


def unescape(token: str) -> str:
    if "%" not in token:
        return token
    raw = _ESCAPED.sub(lambda escaped: bytes([int(escaped[1], 16)]), token.encode())
    return raw.decode(errors="surrogateescape")


def message_subject(to: Address, sender: Principal, instance: str = EVERYONE) -> str:
    return f"kuntur.msg.{to.token}.{instance}.{sender.signature}"


def signs_as(role: Role) -> tuple[str, ...]:
    """The words by which a sender of this role may stand in a subject."""
    return (role, _ADMIN) if role is Role.USER else (role,)


def messages_to(to: Address, instance: str = EVERYONE, senders: str | None = None) -> str:
    return f"kuntur.msg.{to.token}.{instance}.{senders or '*'}.*"


@lru_cache(maxsize=1 << 15)
def sender_of(subject: str) -> Principal:
    """Raises ValueError unless the sender is spelt in the one way that permissions know them by."""
    _, role, token = subject.rsplit(".", 2)
    name, _, uid = token.partition("=")
    principal = Principal(Role.USER if role == _ADMIN else Role(role), unescape(name))
    sender = signing(principal, role == _ADMIN, int(uid) if uid else None)
    if sender.signature != f"{role}.{token}":
        raise ValueError(f"{token!a} is not how the name of a {role} is written")
    return sender


def inbox_prefix(principal: Principal) -> str:
    """Replies go only to subjects that start with this and a dot."""
    return f"_INBOX.{principal.token}"


def event_subject(family: str, about: str, verb: str) -> str:
    """`about` is the owner for job and match events, and a name for the others."""
    return f"kuntur.event.{family}.{escape(about[:_MAX_ABOUT_CHARS] or '-')}.{verb}"


def store_subject(kind: str, writer: Principal) -> str:
    """Where a service appends to a JetStream stream."""
    return f"kuntur.store.{kind}.{writer.token}"
