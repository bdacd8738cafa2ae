"""`kuntur site allow`, `revoke` and `list`: the routers of other pools that may come in."""

import re
from argparse import ArgumentTypeError, Namespace
from pathlib import Path

import msgspec

from kuntur.tools import ToolClient
from kuntur_classad import Diagnostic, InputError
from kuntur_cli.arguments import Parser, UsageError, add_schedd
from kuntur_cli.issuing import changing, printing_ticket, server_url, ticket_path
from kuntur_cli.output import say
from kuntur_cli.records import print_json
from kuntur_cli.table import Column, print_table
from kuntur_cli.wording import plural
from kuntur_pool import members
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.keys import all_credentials, file_stem
from kuntur_pool.tickets import PEER_NAME
from kuntur_pool.user_records import uid_in_use
from kuntur_proto.copies import Guest
from kuntur_proto.subjects import POOL, Principal, Role, is_guest

OPTIONS = {
    "allow": ("owner", "output", "server", "schedd"),
    "revoke": ("remove_jobs", "schedd"),
    "list": ("json", "schedd"),
}
"""By verb."""


def add_options(parser: Parser) -> None:
    parser.add_argument(
        "--owner",
        metavar="USER",
        type=_owner,
        nargs="+",
        action="extend",
        help="allow: those whose jobs it may place here",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=Path,
        help="allow: the ticket (NAME.json); - prints it",
    )
    parser.add_argument(
        "--server",
        metavar="URL",
        type=server_url,
        action="append",
        help="allow: how it reaches the pool",
    )
    parser.add_argument("--remove-jobs", action="store_true", help="revoke: and what it has placed")
    parser.add_argument("--json", action="store_true", help="list: print a JSON array")
    add_schedd(parser)


async def carry_out(arguments: Namespace) -> int:
    match arguments.verb, arguments.words:
        case "allow", [name]:
            with printing_ticket(arguments):
                await _allow(_checked(name), arguments)
        case "revoke", [name]:
            await _revoke(_checked(name), arguments)
        case "list", []:
            await _list(arguments)
        case verb, _:
            wanted = "no NAME" if verb == "list" else "one NAME, before its options"
            raise UsageError(
                Diagnostic(f"'{verb}' takes {wanted}", hint="see 'kuntur site --help'")
            )
    return 0


async def _allow(name: str, arguments: Namespace) -> None:
    """The schedd comes first: it is what checks that the caller is an admin."""
    owners = list(dict.fromkeys(arguments.owner or ()))
    directory, path = PoolDirectory.locate(), ticket_path(arguments.output, name)
    directory.refuse_ticket()
    async with ToolClient(schedd=arguments.schedd) as client:
        uids = {owner: uid for owner in owners if (uid := uid_in_use(directory, owner))}
        await client.allow_guest(name, owners, uids=uids)
    with changing(directory):
        credentials = members.add_site(directory, name)
    members.issue(directory, [credentials], path, servers=arguments.server)
    if owners:
        say(f"{name} may place jobs of {', '.join(owners)}.")
    else:
        say(f"{name} may advertise its site. Without --owner, it may place no jobs.")
    say(f"Its ticket is {path}. Keep it secret: whoever has it can do the same.")


async def _revoke(name: str, arguments: Namespace) -> None:
    """The key goes first, so that a schedd which is down does not leave it valid."""
    with changing(directory := PoolDirectory.locate()):
        had_key = members.remove_site(directory, name)
    if had_key:
        say(f"The ticket of {name} is void.")
    guests: list[Guest] = []
    for schedd in [arguments.schedd] if arguments.schedd else await _schedds():
        async with ToolClient(schedd=schedd) as client:
            if known := [guest for guest in await client.guests() if guest.name == name]:
                await client.allow_guest(name, [], forget=arguments.remove_jobs)
                guests += known
    if not (guests or had_key):
        hint = "'kuntur site list' shows those that are"
        raise InputError(Diagnostic(f"no site named '{name}' is allowed here", hint=hint))
    if copies := sum(guest.copies for guest in guests):
        jobs = f"the {plural(copies, 'job')} that it has placed"
        say(f"Removed {jobs}." if arguments.remove_jobs else f"Kept {jobs}; see --remove-jobs.")


async def _schedds() -> list[str | None]:
    """Those that advertise, or else the pool's own."""
    async with ToolClient() as client:
        names = [found.name for found in await client.services() if found.role is Role.SCHEDD]
    return names or [None]


async def _list(arguments: Namespace) -> None:
    (directory := PoolDirectory.locate()).require_home()
    principals = (c.principal for c in all_credentials(directory.credentials_folder))
    with_key = {principal.name for principal in principals if is_guest(principal)}
    async with ToolClient(schedd=arguments.schedd) as client:
        known = {guest.name: guest for guest in await client.guests()}
    guests = [known.get(name) or Guest(name, (), 0) for name in sorted({*with_key, *known})]
    if arguments.json:
        print_json([msgspec.to_builtins(g) | {"ticket": g.name in with_key} for g in guests])
    elif guests:
        columns: list[Column[Guest]] = [
            Column("NAME", lambda guest: guest.name),
            Column("TICKET", lambda guest: "valid" if guest.name in with_key else "void"),
            Column("JOBS", lambda guest: str(guest.copies), right=True),
            Column("OWNERS", lambda guest: ", ".join(guest.owners)),
        ]
        print_table(columns, guests)
    else:
        say("No other site is allowed here.")


def _checked(name: str) -> str:
    if name == POOL:
        raise UsageError(
            Diagnostic(f"'{POOL}' is this pool's own router", hint="choose another name")
        )
    if not re.fullmatch(PEER_NAME, name):
        hint = "use letters, digits and . _ - :"
        raise UsageError(Diagnostic(f"'{name}' cannot name a site", hint=hint))
    file_stem(Principal(Role.ROUTER, name))
    return name


def _owner(text: str) -> str:
    if not re.fullmatch(r"[^\s,*]{1,200}", text):
        raise ArgumentTypeError(f"'{text}' is not an account's name; write '--owner ann bob'")
    return text
