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
LOGS = {Role.SCHEDD: ("queue", "snapshots"), Role.NEGOTIATOR: ("usage", "accounts")}
"""The kinds of stream that hold a service's log and its snapshots."""
STORES = {**LOGS, Role.SCHEDD: (*LOGS[Role.SCHEDD], "history", "spool")}
"""All the kinds that are its own, but for its seats."""


class Credentials(msgspec.Struct, frozen=True):
    principal: Principal
    seed: str
    reply_seed: str | None = None
    """For a service that answers requests: the key with `REPLY_PERMISSIONS`."""
    admin: bool = False
    """A user who may sign as an admin."""
    any_name: bool = False
    """A startd that may take any name for which the pool has no key."""
    uid: int | None = None
    """Of a user whose account is assigned. The server lets them sign with no other."""

    def __repr__(self) -> str:
        return f"<credentials of {self.principal}>"


class Permissions(NamedTuple):
    """The subjects that are allowed. An empty list allows nothing."""

    publish: list[str]
    subscribe: list[str]


REPLY_PERMISSIONS = Permissions(publish=["_INBOX.>"], subscribe=[])
"""The server does not check the reply subject that a requester names. A service that answered with
its own rights could be made to write to its log, or to delete it."""


def uses_jetstream(principal: Principal) -> bool:
    """Those that do hold the reply key. The others answer only users and the dashboard."""
    return principal.role not in (Role.USER, Role.STARTD, Role.WEB) and not is_guest(principal)


def stream_name(kind: str, owner: str) -> str:
    return f"KUNTUR_{kind.upper()}_{escape(owner)}"


def seats_stream(principal: Principal) -> str:
    return stream_name(f"seats_{principal.role}", principal.name)


def seats_subject(principal: Principal) -> str:
    """Where an instance tells its peers that it has changed their table of seats."""
    return f"kuntur.seats.{principal.token}"


def service_events_subject(principal: Principal) -> str:
    """Apart from its other events: a schedd resumes after the last batch that it finds there."""
    return store_subject("events", principal) + ".service"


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
    if role is Role.ARCHIVIST:
        return Permissions([*publish, "$JS.API.STREAM.>", "kuntur.store.>"], subscribe)
    subscribe += [f"kuntur.msg.{principal.token}.>", f"kuntur.msg.{Address(role).token}.>"]
    if role in (Role.STARTD, Role.WEB):
        # Any JetStream right lets its holder make the server write into any stream.
        return Permissions([*publish, f"_INBOX.{Role.USER}.>", f"_INBOX.{Role.WEB}.>"], subscribe)

    publish += [f"kuntur.event.{family}.>" for family in EVENT_FAMILIES[role]]
    publish += [store_subject("seats", principal), service_events_subject(principal)]
    publish += _stream_api(seats_stream(principal), "CREATE", "UPDATE", "INFO", "MSG.GET")
    publish.append(seats_subject(principal))
    subscribe.append(seats_subject(principal))
    if role is Role.ROUTER:
        return Permissions(publish, [*subscribe, messages_to(ADS, senders=Role.SCHEDD)])

    publish.append(store_subject("*", principal))
    publish += _stream_api(EVENT_STREAM, "CREATE", "UPDATE", "INFO", "MSG.GET")
    for kind in STORES.get(role, ()):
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
