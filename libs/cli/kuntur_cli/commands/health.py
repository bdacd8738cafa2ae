"""`kuntur health`. Every container runs it all the time, so it loads no more than it must."""

from argparse import Namespace
from collections import Counter

from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.output import say
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.pulse import checked_pulses
from kuntur_proto.subjects import SERVICE_ROLES


def health_command(parser: Parser) -> Action:
    """Exit with 0 if the services that run from KUNTUR_POOL on this machine are at work or
    standing by, and have the bus. It asks nothing of the pool.

    Example:
      kuntur health schedd
    """
    parser.add_argument("service", nargs="?", choices=SERVICE_ROLES)
    return _health


def _health(arguments: Namespace) -> int:
    directory = PoolDirectory.locate()
    found = [
        p for p in checked_pulses(directory.state_folder) if arguments.service in (None, p.role)
    ]
    counts = Counter(pulse.role for pulse in found)
    for pulse in found:
        which = f" (pid {pulse.process.pid})" if counts[pulse.role] > 1 else ""
        say(f"The {pulse.role}{which} {pulse.trouble or 'is at work'}.")
    if not found:
        say(f"No {arguments.service or 'service'} runs from {directory.path}.")
    return 0 if found and not any(pulse.trouble for pulse in found) else 1
