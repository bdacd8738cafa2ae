"""`kuntur up`, `down`, `ps`, `serve` and `dashboard`, which work on a pool's directory."""

import sys
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from kuntur_cli import wording
from kuntur_cli.arguments import Parser, add_constraint
from kuntur_cli.commands import Action
from kuntur_cli.output import printable, report, say
from kuntur_cli.records import print_json, record_filter
from kuntur_cli.table import Column, print_table
from kuntur_pool import dashboard, serving, supervisor
from kuntur_pool.directory import PoolDirectory, PoolError


def up_command(parser: Parser) -> Action:
    """Start NATS and the pool's services on this machine, and restart any that dies. The queue and
    its history are kept from one start to the next.

    Example:
      kuntur up --detach --config site.conf
    """
    parser.add_argument("-d", "--detach", action="store_true", help="return when the pool is ready")
    parser.add_argument(
        "--config",
        metavar="FILE",
        action="append",
        default=[],
        type=Path,
        help="copy this file into the pool's config.d; may be repeated",
    )
    return _up


def down_command(parser: Parser) -> Action:
    """Stop the pool. Jobs that were running start again when it is next up.

    Example:
      kuntur down
    """
    return _down


def ps_command(parser: Parser) -> Action:
    """List the processes that 'kuntur up' started.

    Example:
      kuntur ps --constraint 'service == "schedd"' --json
    """
    add_constraint(parser, "processes")
    parser.add_argument("--json", action="store_true", help="print a JSON array")
    return _ps


def serve_command(parser: Parser) -> Action:
    """Run one service in the foreground, in a pool's home or from a ticket. It waits for the
    ticket and for the bus. A new name makes another queue or machine; a name that is in use makes
    a replica or a standby.

    Example:
      kuntur serve schedd --name batch
    """
    parser.add_argument("service", choices=sorted(serving.installed_services().names))
    parser.add_argument("--name", metavar="N", help="the default is the ticket's, or a knob's")

    def serve(arguments: Namespace) -> int:
        if arguments.name == "":
            parser.error("the name of a service cannot be empty")
        return serving.serve(arguments.service, arguments.name)

    return serve


def dashboard_command(parser: Parser) -> Action:
    """Print a link that opens the dashboard which runs from KUNTUR_POOL on this machine. The link
    has the token in it: whoever has it can see every job.

    Example:
      kuntur dashboard
    """
    return _dashboard


def _dashboard(arguments: Namespace) -> int:
    directory = PoolDirectory.locate()
    if not (doors := dashboard.open_doors(directory)):
        cure = "'kuntur up' starts one if DAEMON_LIST allows it, and so does 'kuntur serve web'"
        if directory.has_ticket:
            cure = "ask the pool's admin for its link, or start one with 'kuntur serve web'"
        raise PoolError(f"no dashboard runs from {directory.path}; {cure}")
    for door in doors:
        say(f"{door.url}?token={dashboard.token_in(directory.state_folder)}")
    return 0


def _up(arguments: Namespace) -> int:
    directory = PoolDirectory.locate()

    def ready() -> None:
        how = "'kuntur down'" if arguments.detach else "Ctrl-C"
        say(f"The pool in {directory.path} is up. {how} stops it.")
        sys.stdout.flush()
        for door in dashboard.open_doors(directory):
            report(f"Its dashboard is at {door.url}; 'kuntur dashboard' prints a link to sign in.")

    supervisor.up(directory, detach=arguments.detach, configs=arguments.config, ready=ready)
    return 0


def _down(arguments: Namespace) -> int:
    directory = PoolDirectory.locate()
    was_up = directory.is_up() or supervisor.processes(directory)
    supervisor.down(directory)
    say(f"The pool in {directory.path} is down." if was_up else _no_processes(directory, "was"))
    return 0


def _ps(arguments: Namespace) -> int:
    directory, wanted = PoolDirectory.locate(), record_filter(arguments.constraint)
    living = supervisor.processes(directory)
    processes = [process for process in living if wanted(_record(process))]
    if arguments.json:
        print_json([_record(process) for process in processes], indented=True)
    elif living:
        print_table(_COLUMNS, processes)
    else:
        say(_no_processes(directory, "is"))
    return 0


def _no_processes(directory: PoolDirectory, verb: str) -> str:
    if directory.is_supervised():
        return f"The pool in {directory.path} {verb} not running."
    return (
        "'kuntur up' has started nothing here. This pool's services are started and stopped on "
        "their own; 'kuntur status --services' lists them."
    )


def _record(process: supervisor.ProcessInfo) -> dict[str, object]:
    return asdict(process) | {"name": printable(process.name), "log": printable(str(process.log))}


_COLUMNS: list[Column[supervisor.ProcessInfo]] = [
    Column("SERVICE", lambda process: process.service),
    Column("NAME", lambda process: process.name),
    Column("PID", lambda process: str(process.pid), right=True),
    Column("UP", lambda process: wording.duration(time.time() - process.started), right=True),
    Column("RESTARTS", lambda process: str(process.restarts), right=True),
    Column("LOG", lambda process: str(process.log)),
]
