"""Finds the command, runs it, and turns whatever goes wrong into a message and an exit status."""

import atexit
import gc
import os
import signal
import sys
import warnings
from collections.abc import Callable, Coroutine

from kuntur import KunturError
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError
from kuntur_cli.commands import COMMANDS, load_command
from kuntur_cli.output import prepare_streams, report, say
from kuntur_pool.errors import PoolError

_USAGE = "usage: kuntur COMMAND [ARGUMENT ...]"
_EPILOGUE = """
'kuntur COMMAND --help' explains a command, and 'kuntur --version' prints the version.
KUNTUR_POOL names a pool's directory or a ticket; without it, commands use your personal pool.

Example:
  kuntur up --detach
  kuntur run -- echo hello
  kuntur down"""


def main(argv: list[str] | None = None) -> int:
    return guarded(lambda: _dispatch(sys.argv[1:] if argv is None else argv), usage_status=2)


def guarded(command: Callable[[], int | Coroutine[None, None, int]], *, usage_status: int) -> int:
    # Looking for cycles at the default pace takes a third of a large listing or submission.
    gc.set_threshold(200_000, 20, 20)
    atexit.register(gc.freeze)  # or the interpreter looks once more as it ends
    prepare_streams()
    warnings.showwarning = lambda text, *_: report(Diagnostic(str(text), severity="warning"))
    try:
        try:
            result = command()
            if isinstance(result, int):
                return result
            import asyncio

            return asyncio.run(result)
        finally:
            sys.stdout.flush()
    except UsageError as error:
        report(error)
        return usage_status
    except KunturError as error:
        report(error, *getattr(error, "__notes__", ()))
        return 1
    except PoolError as error:
        report(Diagnostic(str(error)))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        # What could not be written would be tried again, noisily, when the interpreter exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if isinstance(error, BrokenPipeError):
            return 128 + signal.SIGPIPE
        subject = f"'{error.filename}': " if error.filename else ""
        report(Diagnostic(f"{subject}{error.strerror or error}"))
        return 1


def _dispatch(argv: list[str]) -> int | Coroutine[None, None, int]:
    match argv:
        case []:
            raise UsageError(_overview())
        case ["--version"]:
            from importlib.metadata import version

            say(f"kuntur {version('kuntur')}")
            return 0
        case ["help", name, *_] if name in COMMANDS:
            return _run(name, ["--help"])
        case ["-h" | "--help" | "help", *_]:
            say(_overview())
            return 0
        case [name, *rest] if name in COMMANDS:
            return _run(name, rest)
    from kuntur_config.spelling import did_you_mean

    hint = did_you_mean(argv[0], COMMANDS) or "'kuntur --help' lists the commands"
    raise UsageError(Diagnostic(f"'{argv[0]}' is not a command", hint=hint))


def _overview() -> str:
    lines = [f"  {name:<11}{summary}" for name, (_, summary) in COMMANDS.items()]
    return "\n".join([_USAGE, "", *lines, _EPILOGUE])


def _run(name: str, argv: list[str]) -> int | Coroutine[None, None, int]:
    parser, action = load_command(name)
    return action(parser.read(argv))
