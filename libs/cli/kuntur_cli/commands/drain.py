"""`kuntur drain`."""

from argparse import Namespace

from kuntur.tools import ToolClient
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.output import say
from kuntur_cli.wording import duration, plural
from kuntur_proto.machines import Draining

_SPEEDS = {
    "graceful": "jobs get their retirement time and their time to vacate (the default)",
    "quick": "jobs get only their time to vacate",
    "fast": "jobs are killed at once",
}


def drain_command(parser: Parser) -> Action:
    """Empty a machine, and keep new jobs off it until the drain is cancelled.

    Its jobs are evicted, and run again elsewhere. Only MaxJobRetirementTime lets them finish
    first. The command is for admins.

    Example:
      kuntur drain node7.example.org --reason 'new disk'
      kuntur drain node7.example.org --cancel
    """
    parser.add_argument("startd", metavar="MACHINE", help="the name after the @ in its slots")
    modes = parser.add_mutually_exclusive_group()
    for speed, help in _SPEEDS.items():
        modes.add_argument(f"--{speed}", dest="speed", action="store_const", const=speed, help=help)
    modes.add_argument("--cancel", action="store_true", help="take jobs again")
    parser.add_argument("--resume", action="store_true", help="take jobs again once it is empty")
    parser.add_argument("--reason", metavar="TEXT", default="", help="shown in slots and jobs")

    async def drain(arguments: Namespace) -> int:
        name, resume = arguments.startd, arguments.resume
        if arguments.cancel and (resume or arguments.reason):
            parser.error("--cancel cannot go with --resume or --reason")
        async with ToolClient() as client:
            if arguments.cancel:
                left = await client.cancel_drain(name)
                say(f"{name} takes jobs again{f', but {_leaving(left)}' if left.jobs else ''}.")
                return 0
            speed = arguments.speed or "graceful"
            left = await client.drain(name, speed=speed, resume=resume, reason=arguments.reason)
        state = f"draining: {_leaving(left)}" if left.jobs else "drained"
        if resume:
            say(f"{name} is {state}. It {'then ' * bool(left.jobs)}takes jobs again.")
        else:
            say(f"{name} is {state}. It takes no jobs until --cancel.")
        return 0

    return drain


def _leaving(left: Draining) -> str:
    when = f"within {duration(left.longest_s)}" if left.longest_s >= 1 else "at once"
    return f"{plural(left.jobs, 'job')} will leave {when}"
