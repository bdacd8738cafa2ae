"""`kuntur backup` and `kuntur restore`."""

import contextlib
import shutil
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from kuntur_cli import wording
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.output import report, say
from kuntur_pool import backups
from kuntur_pool.archives import is_archive
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import writing_whole
from kuntur_pool.errors import PoolError, explained

_PIPE = "-"


def backup_command(parser: Parser) -> Action:
    """Save the pool's queues, history, spool, usage and events in one file. Run it in the pool's
    home, while the pool runs or not. The file holds every user's jobs, so keep it secret.

    Example:
      kuntur backup pool.backup --with-keys
    """
    parser.add_argument("file", metavar="FILE", help="an earlier backup is replaced; - is stdout")
    parser.add_argument(
        "--with-keys", action="store_true", help="also its keys and its configuration"
    )

    async def carry_out(arguments: Namespace) -> int:
        with _output(arguments.file) as file:
            directory = PoolDirectory.locate()
            contents = await backups.back_up(directory, file, with_keys=arguments.with_keys)
        (report if arguments.file == _PIPE else say)(f"Saved {_summary(contents)}.")
        return 0

    return carry_out


def restore_command(parser: Parser) -> Action:
    """Bring back what 'kuntur backup' has saved, into a new or a stopped pool. Whatever has
    happened since the backup is forgotten. A damaged file is refused before anything is changed.

    Example:
      kuntur restore pool.backup
    """
    parser.add_argument("file", metavar="FILE", help="- is stdin")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--force", action="store_true", help="replace the state that the pool has")
    choice.add_argument("--check", action="store_true", help="only read the file through")

    async def carry_out(arguments: Namespace) -> int:
        name = "on stdin" if arguments.file == _PIPE else arguments.file
        with _input(arguments.file) as file:
            if arguments.check:
                say(f"The backup is whole. It has {_summary(backups.examine(file, name))}.")
                return 0
            directory = PoolDirectory.locate()
            contents, keys = await backups.restore(directory, file, name, force=arguments.force)
        had_keys, contents.has_keys = contents.has_keys, keys
        say(f"Restored {_summary(contents)}.")
        if had_keys and not keys:
            say("The pool keeps its own keys and configuration.")
        served = directory.config("schedd").text("SCHEDD_NAME")
        if not directory.is_supervised():
            say("Start its services.")
        elif contents.queues and served not in contents.queues:
            say(f"Set SCHEDD_NAME = {contents.queues[0]}, and start it with 'kuntur up'.")
        else:
            say("Start it with 'kuntur up'.")
        return 0

    return carry_out


def _summary(contents: backups.Contents) -> str:
    queues = wording.plural(len(contents.queues), "queue")
    names = f" ({', '.join(contents.queues)})" if contents.queues else ""
    keys = ", with the keys and the configuration" if contents.has_keys else ""
    return f"{queues}{names} as of {wording.date(int(contents.taken_at))}{keys}"


@contextlib.contextmanager
def _output(name: str) -> Iterator[IO[bytes]]:
    if name == _PIPE:
        if sys.stdout.isatty():
            raise PoolError("a backup is not text; name a file, or redirect the output")
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    if (path := Path(name)).exists() and not _may_replace(path):
        raise PoolError(f"{name} is there, and is no backup; name another file")
    with writing_whole(path.resolve()) as file:
        yield file


def _may_replace(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return is_archive(file) or not path.stat().st_size


@contextlib.contextmanager
def _input(name: str) -> Iterator[IO[bytes]]:
    """It is read more than once, so what comes through a pipe is kept in a temporary file."""
    with contextlib.ExitStack() as opened:
        with explained(f"read {name}", "name a file that 'kuntur backup' has written"):
            file = (
                sys.stdin.buffer if name == _PIPE else opened.enter_context(Path(name).open("rb"))
            )
        if file.seekable():
            yield file
            return
        with explained("keep a copy of the backup", "set TMPDIR to a folder with room for it"):
            shutil.copyfileobj(file, copy := opened.enter_context(tempfile.TemporaryFile()))
        yield copy
