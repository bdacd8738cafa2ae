"""A principal's keys, and what the server lets it do with them."""

from typing import NamedTuple

import msgspec

from kuntur_proto.routes import EVENT_FAMILIES, ROUTES
from kuntur_proto.subjects import (
    ADS,
    Address,
    Principal,
    Role,
    escape,
    inbox_prefix,
    is_guest,
    messages_to,
    store_subject,
)

EVENT_STREAM = "KUNTUR_EVENTS"
EVENTS_STORED = "kuntur.stored.events.>"
"""The server announces each stored batch of events here."""
_STORES = {
    Role.SCHEDD: ("queue", "snapshots", "history", "spool"),
    Role.NEGOTIATOR: ("usage", "accounts"),
}


class Credentials(msgspec.Struct, frozen=True):
    principal: Principal
    seed: str
    reply_seed: str | None = None
    """For a service that answers requests: the key with `REPLY_PERMISSIONS`."""

    def __repr__(self) -> str:
        return f"<credentials of {self.principal}>"


class Permissions(NamedTuple):
    """The subjects that are allowed. An empty list allows nothing."""

    publish: list[str]
    subscribe: list[str]


REPLY_PERMISSIONS = Permissions(publish=["_INBOX.>"], subscribe=[])
"""The server does not check the reply subject that a requester names. A service that answered with
its own rights could be made to write to its log, or to delete it."""

ANSWERING_ROLES = frozenset({Role.SCHEDD, Role.COLLECTOR, Role.NEGOTIATOR})
"""Those that hold the reply key. The others answer only users, and have nothing to be misused."""


def stream_name(kind: str, owner: str) -> str:
    return f"KUNTUR_{kind.upper()}_{escape(owner)}"


def permissions(principal: Principal) -> Permissions:
    role = principal.role
    publish = [f"kuntur.msg.{to}.*.*.{principal.token}" for sender, to in ROUTES if sender is role]
    subscribe = [f"{inbox_prefix(principal)}.>"]
    if is_guest(principal):
        addressees = Role.SCHEDD, Role.COLLECTOR
        return Permissions(
            [f"kuntur.msg.{to}.*.*.{principal.token}" for to in addressees], subscribe
        )
    if role is Role.USER:
        return Permissions(publish, [*subscribe, "kuntur.event.>"])
    subscribe += [f"kuntur.msg.{principal.token}.>", f"kuntur.msg.{Address(role).token}.>"]
    if role is Role.ROUTER:
        subscribe.append(messages_to(ADS, senders=Role.SCHEDD))
    if role in (Role.STARTD, Role.ROUTER):
        # Any JetStream right lets its holder make the server write into any stream.
        return Permissions([*publish, f"_INBOX.{Role.USER}.>"], subscribe)

    publish += [f"kuntur.event.{family}.>" for family in EVENT_FAMILIES[role]]
    publish.append(store_subject("*", principal))
    publish += _stream_api(EVENT_STREAM, "CREATE", "UPDATE", "INFO", "MSG.GET")
    for kind in _STORES.get(role, ()):
        stream = stream_name(kind, principal.name)
        publish += _stream_api(stream, "CREATE", "UPDATE", "INFO", "MSG.GET", "PURGE")
    if role is Role.SCHEDD:
        publish.append(store_subject("spool", principal) + ".>")
    else:
        subscribe.append(f"kuntur.msg.{ADS.token}.>")
    if role is Role.COLLECTOR:
        subscribe.append(EVENTS_STORED)
    return Permissions(publish, subscribe)


def _stream_api(stream: str, *operations: str) -> list[str]:
    return [f"$JS.API.STREAM.{operation}.{stream}" for operation in operations]
