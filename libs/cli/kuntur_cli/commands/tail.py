"""`kuntur tail`."""

import contextlib
import sys
from argparse import Namespace

from kuntur import Client
from kuntur.selection import parse_id
from kuntur_cli.arguments import Parser, add_schedd, checked_by, count
from kuntur_cli.commands import Action


def tail_command(parser: Parser) -> Action:
    """Print the end of what a running job of yours has written so far.

    Example:
      kuntur tail 12.0
      kuntur tail --follow --stderr 12.0
      kuntur tail 12.0 logs/progress.txt
    """
    help = "a job (12.0), or a cluster (12) for its first job"
    parser.add_argument("job", metavar="JOB", type=checked_by(parse_id), help=help)
    which = parser.add_mutually_exclusive_group()
    help = "a file below the job's directory, instead of stdout"
    which.add_argument("file", metavar="FILE", nargs="?", help=help)
    which.add_argument("--stderr", action="store_true", help="stderr instead of stdout")
    help = "wait for the job to start, and go on until it ends"
    parser.add_argument("-f", "--follow", action="store_true", help=help)
    help = "begin so far before the end (default: 4096)"
    parser.add_argument("--bytes", metavar="N", type=count, default=4096, help=help)
    add_schedd(parser)
    return _tail


async def _tail(arguments: Namespace) -> int:
    async with Client(schedd=arguments.schedd) as client:
        parts = client.tail(
            arguments.job,
            arguments.file,
            stderr=arguments.stderr,
            last_bytes=arguments.bytes,
            follow=arguments.follow,
        )
        async with contextlib.aclosing(parts):
            async for data in parts:
                sys.stdout.buffer.write(data)
                sys.stdout.buffer.flush()
    return 0
