"""`kuntur user` and `kuntur node`."""

import os
import re
from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.issuing import changing, file_owner, printing_ticket, server_url, ticket_path, warn
from kuntur_cli.output import say
from kuntur_cli.records import print_json
from kuntur_cli.table import Column, print_table
from kuntur_pool import members
from kuntur_pool.directory import PoolDirectory, account_name
from kuntur_pool.errors import PoolError
from kuntur_pool.layout import Endpoint
from kuntur_pool.serving import installed_services, principal_of
from kuntur_proto.subjects import POOL, Principal, Role

_NAME = r"\w[\w.-]{0,63}"
_Verb = Callable[[PoolDirectory, Namespace], int]


def user_command(parser: Parser) -> Action:
    """Add, remove or list the pool's users, in its home and without a restart. add writes the
    user's ticket, which is all that they need. rm cuts them off at once, and keeps their jobs.

    Example:
      kuntur user add ann -o ann.json
      kuntur user list
      kuntur user rm ann
    """
    parser.add_argument("--admin", action="store_true", help="add: may act on anything")
    parser.add_argument(
        "--account",
        choices=("local", "assigned"),
        help="add: what their jobs run under; local if this machine has an account of that name",
    )
    return _verbs(parser, {"add": _add_user, "rm": _remove_user, "list": _list_users})


def node_command(parser: Parser) -> Action:
    """Add, remove or list the machines that run services, in the pool's home and without a
    restart. add writes the ticket with which 'kuntur serve' joins from there.

    Example:
      kuntur node add node7 -o node7.json
      kuntur node list
      kuntur node rm node7
    """
    parser.add_argument(
        "--service",
        metavar="SERVICE[=NAME]",
        type=_service,
        action="append",
        help="add: what it may run (startd); a schedd or startd has the node's name by default",
    )
    parser.add_argument(
        "--any-name", action="store_true", help="add: its startds choose their own names"
    )
    return _verbs(parser, {"add": _add_node, "rm": _remove_node, "list": _list_nodes})


def _verbs(parser: Parser, verbs: Mapping[str, _Verb]) -> Action:
    parser.add_argument("verb", choices=verbs)
    parser.add_argument("name", metavar="NAME", nargs="?")
    parser.add_argument(
        "-o", "--output", metavar="FILE", type=Path, help="add: the ticket (NAME.json); - prints it"
    )
    parser.add_argument("--owner", metavar="UID", type=file_owner, help="add: who owns that file")
    parser.add_argument(
        "--server",
        metavar="URL",
        type=server_url,
        action="append",
        help="add: where its holder reaches the pool, if by other names",
    )
    parser.add_argument("--json", action="store_true", help="list: print a JSON array")

    def carry_out(arguments: Namespace) -> int:
        verb, name = arguments.verb, arguments.name
        if (name is None) != (verb == "list"):
            parser.error(f"'{verb}' takes {'no' if verb == 'list' else 'one'} NAME")
        if name is not None and (not name or verb == "add") and not re.fullmatch(_NAME, name):
            parser.error(f"'{name}' cannot be a name; use up to 64 letters, digits and . _ -")
        for option, value in vars(arguments).items():
            own_verb = {"verb": verb, "name": verb, "json": "list"}.get(option, "add")
            if own_verb != verb and value != parser.get_default(option):
                parser.error(f"--{option.replace('_', '-')} does not go with '{verb}'")
        directory = PoolDirectory.locate()
        directory.require_home()
        with printing_ticket(arguments):
            return verbs[verb](directory, arguments)

    return carry_out


def _add_user(directory: PoolDirectory, arguments: Namespace) -> int:
    name, path = arguments.name, ticket_path(arguments.output, arguments.name)
    local = arguments.account == "local" if arguments.account else None
    with changing(directory):
        credentials = members.add_user(directory, name, admin=arguments.admin, local=local)
    members.issue(directory, [credentials], path, servers=arguments.server, owner=arguments.owner)
    say(f"{name} is {'an admin' if arguments.admin else 'a user'} of the pool.")
    if credentials.uid:
        say(f"Their jobs run under the assigned uid {credentials.uid}.")
    elif name == "root":
        say("Their jobs run as root in the pool's home, and without privileges on every node.")
    else:
        say(f"Their jobs run under the account {name} of each machine.")
    if os.geteuid() and directory.is_supervised() and name != account_name():
        warn([f"this pool runs without root, so only nodes that have it can run jobs of {name}"])
    say(f"Give them {path}, and nobody else. They set KUNTUR_POOL to it.")
    return 0


def _remove_user(directory: PoolDirectory, arguments: Namespace) -> int:
    name = arguments.name
    if name == account_name():
        raise PoolError(f"{name} is the account that you run the pool as, and cannot be removed")
    with changing(directory) as warnings:
        if not members.remove_user(directory, name):
            raise _unknown("user", name)
    say(f"The ticket of {name} is void{_where(warnings)}.")
    say(f"Their jobs are kept, and go on running; 'kuntur rm {name}' removes them.")
    return 0


def _list_users(directory: PoolDirectory, arguments: Namespace) -> int:
    super_users = directory.config(Role.SCHEDD).names("QUEUE_SUPER_USERS")
    rows: list[dict[str, object]] = [
        {
            "name": user.principal.name,
            "admin": user.admin or user.principal.name in super_users,
            "uid": user.uid,
        }
        for user in members.users(directory)
    ]
    columns: list[Column[dict[str, object]]] = [
        Column("NAME", lambda row: str(row["name"])),
        Column("ROLE", lambda row: "admin" if row["admin"] else "user"),
        Column("ACCOUNT", lambda row: str(row["uid"] or "local")),
    ]
    if arguments.json:
        print_json(rows)
    else:
        print_table(columns, rows)
    return 0


def _add_node(directory: PoolDirectory, arguments: Namespace) -> int:
    name, path = arguments.name, ticket_path(arguments.output, arguments.name)
    wanted: list[tuple[Role, str]] = arguments.service or [(Role.STARTD, "")]
    services = {role: principal_of(role, own_name or name) for role, own_name in wanted}
    if len(services) < len(wanted):
        raise PoolError("a ticket holds one service of each kind; add another node for the second")
    if arguments.any_name and Role.STARTD not in services:
        raise PoolError("--any-name is for startds; add '--service startd', or leave it out")
    with changing(directory):
        credentials = members.add_node(
            directory, name, list(services.values()), any_name=arguments.any_name
        )
    ticket = members.issue(
        directory, credentials, path, servers=arguments.server, owner=arguments.owner
    )
    if all(Endpoint.of_url(url).is_loopback for url in ticket.servers):
        cure = "set NATS_LISTEN = 0.0.0.0, restart the pool"
        if not directory.require_home().from_knobs:
            cure = "give 'kuntur init' --server and --listen"
        warn([f"this ticket works only on this machine; for another, {cure}, and repeat this"])
    say(f"Copy {path} to {name}, keep it secret, and run there:")
    for role in services:
        say(f"  KUNTUR_POOL={path.name} kuntur serve {role}")
    return 0


def _remove_node(directory: PoolDirectory, arguments: Namespace) -> int:
    with changing(directory) as warnings:
        if not members.remove_node(directory, arguments.name):
            raise _unknown("node", arguments.name)
    say(f"The ticket of {arguments.name} is void{_where(warnings)}.")
    say("Jobs that were running there run again when their leases have ended.")
    return 0


def _list_nodes(directory: PoolDirectory, arguments: Namespace) -> int:
    nodes = members.nodes(directory)
    columns: list[Column[members.Node]] = [
        Column("NAME", lambda node: node.name),
        Column("SERVICES", lambda node: ", ".join(_services(node))),
    ]
    if arguments.json:
        print_json([{"name": node.name, "services": _services(node)} for node in nodes])
    elif nodes:
        print_table(columns, nodes)
    else:
        say("No node has been added.")
    return 0


def _services(node: members.Node) -> list[str]:
    """As --service takes them. `*` is any name."""

    def named(service: Principal) -> str:
        return str(service.role) if service.name == POOL else f"{service.role}={service.name}"

    return [f"{Role.STARTD}=*" if c.any_name else named(c.principal) for c in node.credentials]


def _where(warnings: Sequence[str]) -> str:
    return ", except on the servers above until they have the change" if warnings else ""


def _unknown(kind: str, name: str) -> InputError:
    hint = f"'kuntur {kind} list' shows those that it has"
    return InputError(Diagnostic(f"the pool has no {kind} named '{name}'", hint=hint))


def _service(text: str) -> tuple[Role, str]:
    service, _, name = text.partition("=")
    if service not in (known := sorted(installed_services().names)):
        raise ArgumentTypeError(f"'{service}' is none of {', '.join(known)}")
    if name and principal_of(Role(service), name).name != name:
        raise ArgumentTypeError(f"each {service} is a replica of the pool's one, and has no name")
    return Role(service), name
