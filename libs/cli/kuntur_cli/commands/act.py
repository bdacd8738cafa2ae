"""`kuntur rm`, `kuntur hold`, `kuntur release` and `kuntur vacate`."""

from argparse import Namespace

from kuntur import Client
from kuntur.selection import parse_target
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import Parser, add_constraint, add_schedd, checked_by
from kuntur_cli.commands import Action
from kuntur_cli.output import report, say
from kuntur_cli.slips import report_slips
from kuntur_cli.wording import plural


def rm_command(parser: Parser) -> Action:
    """Remove jobs from the queue. A job that is running is stopped first.

    Example:
      kuntur rm 12.3
      kuntur rm --constraint 'JobStatus == 5' --reason 'wrong input'
    """
    help = "do not wait for the copy of a routed or grid job to end; it may go on running"
    parser.add_argument("--force", action="store_true", help=help)
    return _command(parser, "remove", "removed")


def hold_command(parser: Parser) -> Action:
    """Keep jobs from running until they are released. A job that is running is stopped.

    Example:
      kuntur hold 12 --reason 'checking the input'
    """
    return _command(parser, "hold", "held")


def release_command(parser: Parser) -> Action:
    """Let held jobs run again.

    Example:
      kuntur release 12
      kuntur release --all
    """
    return _command(parser, "release", "released")


def vacate_command(parser: Parser) -> Action:
    """Stop running jobs, and let them start again. Each gets its time to vacate.

    Example:
      kuntur vacate 12.3
      kuntur vacate --constraint 'regexp("@node7$", RemoteHost)'
    """
    return _command(parser, "vacate", "vacated")


def _command(parser: Parser, action: str, done: str) -> Action:
    parser.add_argument(
        "targets",
        metavar="ID|OWNER",
        nargs="*",
        type=checked_by(parse_target),
        help="a cluster (12), a job (12.0) or an owner",
    )
    add_constraint(parser, "jobs")
    parser.add_argument("--all", action="store_true", help="all the jobs that you may change")
    parser.add_argument("--reason", metavar="TEXT", default="", help="recorded with each job")
    add_schedd(parser)

    async def act(arguments: Namespace) -> int:
        if arguments.all and arguments.targets:
            parser.error("--all cannot go with ids or owners")
        constraint = arguments.constraint
        if constraint is None and not arguments.targets:
            if not arguments.all:
                parser.error(f"name the jobs to {action}: ids, owners, --constraint or --all")
            constraint = "true"
        async with Client(schedd=arguments.schedd) as client:
            acted = await client.act(
                action,
                arguments.targets,
                constraint=constraint,
                reason=arguments.reason,
                force=getattr(arguments, "force", False),
            )
        # An empty queue is no failure of "all", as a selection that finds nothing is.
        problems = list(acted.problems)
        if not acted.changed and not problems and not arguments.all:
            problems.append(f"none of the jobs selected can be {done}")
        if acted.changed or not problems:
            say(f"{plural(acted.changed, 'job')} {done}.")
        report(*map(Diagnostic, problems))
        if not acted.changed:
            report_slips(arguments.constraint)
        return 1 if problems else 0

    return act
