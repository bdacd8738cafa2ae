"""`kuntur init`."""

import argparse
import re
from argparse import ArgumentTypeError, Namespace
from dataclasses import fields
from pathlib import Path

from kuntur_classad import Diagnostic
from kuntur_cli.arguments import Parser, UsageError, schedd_name
from kuntur_cli.commands import Action
from kuntur_cli.issuing import file_owner, server_url, warn
from kuntur_cli.output import say
from kuntur_pool import home, members
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import CHECK_DISK, Owner
from kuntur_pool.enrolment import changing_keys
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.layout import ROUTE_PORT, Endpoint
from kuntur_pool.nats_config import USERS_FILE
from kuntur_pool.roster import NATS
from kuntur_pool.serving import default_name, installed_services, principal_of
from kuntur_proto.subjects import Role


def init_command(parser: Parser) -> Action:
    """Make a pool's home in KUNTUR_POOL: its keys, and the configuration of one NATS server or a
    cluster. Nothing is started. It can be run again: keys are kept, and running servers reload.
    Without any option about the servers, those stay as they are.

    Example:
      kuntur init --server tls://hub.example.org --listen 0.0.0.0 --tickets /var/lib/kuntur
    """
    add = parser.add_argument_group("the servers", argument_default=argparse.SUPPRESS).add_argument
    add(
        "--server",
        dest="servers",
        metavar="URL",
        type=server_url,
        action="append",
        help="where a server is reached; three make a cluster (nats://127.0.0.1:4222)",
    )
    add("--existing", action="store_true", help="they are yours to configure: write only the users")
    add("--listen", metavar="ADDRESS", type=_host, help="where they listen (loopback)")
    add(
        "--route",
        dest="routes",
        metavar="HOST:PORT",
        type=_route,
        action="append",
        help=f"where each is reached by the others (its host, port {ROUTE_PORT})",
    )
    add("--tls", action=argparse.BooleanOptionalAction, help="the default beyond loopback")
    add("--tls-cert", metavar="FILE", type=Path, help="their certificate; else one is made")
    add("--tls-key", metavar="FILE", type=Path, help="its key")
    add("--tls-ca", metavar="FILE", type=Path, help="its authority, if not a public one")
    add(
        "--tls-name",
        dest="tls_names",
        metavar="HOST",
        type=_host,
        action="append",
        help="a further name by which they are reached",
    )
    add("--account", metavar="NAME", type=_account, help="the pool's account in NATS (KUNTUR)")
    add("--store", metavar="FOLDER", help="where they keep the streams (the nats folder)")
    add("--schedd", metavar="NAME", type=schedd_name, help="the default schedd of tickets")
    add("--on-change", metavar="COMMAND", help="brings a new users.conf to the servers")
    parser.add_argument(
        "--tickets", metavar="FOLDER", type=Path, help="write FOLDER/SERVICE/ticket.json for each"
    )
    parser.add_argument(
        "--owner",
        metavar="[SERVICE=]UID",
        type=_owner,
        action="append",
        default=[],
        help="who owns those folders, or one of them; SERVICE may also be nats",
    )
    parser.add_argument("--force", action="store_true", help="even if that leaves streams behind")
    return _init


def _init(arguments: Namespace) -> int:
    directory, owners = PoolDirectory.locate(), dict(arguments.owner)
    if owners.keys() - {NATS} and not arguments.tickets:
        raise UsageError(Diagnostic("--owner is for the folders of --tickets", hint="add that"))
    given = {f.name: getattr(arguments, f.name) for f in fields(home.Wishes) if f.name in arguments}
    directory.create()
    if NATS in owners:
        home.hand_over_nats(directory, owners[NATS])
    old = directory.layout()
    if given or old is None:
        if directory.is_up():
            raise PoolError(f"the pool in {directory.path} is running; 'kuntur down' stops it")
        layout, certificate = home.plan(directory, home.Wishes(**given))
        if old and not arguments.force:
            home.require_same_store(old, layout)
        home.configure(directory, layout, certificate)
    tickets = {}
    # A first run finds no server that has its configuration, and has nothing to warn of.
    with changing_keys(directory, tell="always" if old else "never") as warnings:
        for service in sorted(installed_services().names) if arguments.tickets else ():
            role = Role(service)
            name = service if role is Role.STARTD else default_name(directory, role)
            principal = principal_of(role, name)
            tickets[service] = members.add_node(directory, service, [principal], any_name=True)
    warn(warnings)
    for service, credentials in tickets.items():
        folder, owner = arguments.tickets / service, owners.get(service, owners.get(None))
        with explained(f"make {folder}", CHECK_DISK):
            folder.mkdir(0o755, parents=True, exist_ok=True)
        if owner:
            owner.take(folder)
        members.issue(directory, credentials, folder / "ticket.json", owner=Owner.of(folder))
    _describe(directory, arguments.tickets)
    return 0


def _describe(directory: PoolDirectory, tickets: Path | None) -> None:
    layout, folder = directory.require_home(), directory.nats_folder
    say(f"The pool in {directory.path} is reached at {', '.join(layout.urls)}.")
    if layout.is_foreign:
        say(f"Include {folder / USERS_FILE} in the 'accounts' block of each server.")
    for file in sorted(folder.glob("server*.conf")):
        say(f"Run 'nats-server --config {file.name}' in {folder}.")
    if tickets:
        say(f"Each service's ticket is in a folder of its own in {tickets}.")


def _host(text: str) -> str:
    try:
        return Endpoint.parse(f"[{text}]" if ":" in text else text).host
    except ValueError:
        raise ArgumentTypeError(f"'{text}' is not a host; --server gives the port") from None


def _route(text: str) -> Endpoint:
    try:
        return Endpoint.parse(text, ROUTE_PORT)
    except ValueError as error:
        raise ArgumentTypeError(str(error)) from None


def _account(text: str) -> str:
    if text == "SYS" or not re.fullmatch("[A-Za-z][A-Za-z0-9_-]{0,63}", text):
        raise ArgumentTypeError(f"'{text}' cannot name the account; use letters, digits, _ and -")
    return text


def _owner(text: str) -> tuple[str | None, Owner]:
    service, _, owner = text.rpartition("=")
    if service and service not in (known := [NATS, *sorted(installed_services().names)]):
        raise ArgumentTypeError(f"'{service}' is none of {', '.join(known)}")
    return service or None, file_owner(owner)
