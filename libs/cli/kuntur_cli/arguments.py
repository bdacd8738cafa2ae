"""The argument parser, and the kinds of argument that several commands take."""

import argparse
import math
import re
import sys
import textwrap
from collections.abc import Callable
from typing import NoReturn, TypeVar

from kuntur_classad import Diagnostic, InputError

T = TypeVar("T")


class UsageError(Exception):
    """The command line itself is wrong: exit status 2."""


class Parser(argparse.ArgumentParser):
    def __init__(self, program: str, help: str) -> None:
        description, heading, example = help.replace("\n    ", "\n").partition("Example:")
        super().__init__(
            program,
            description="\n\n".join(map(_filled, description.strip().split("\n\n"))),
            epilog=heading + example.rstrip(),
            formatter_class=argparse.RawDescriptionHelpFormatter,
            # An abbreviation that works today would break when a similar option is added.
            allow_abbrev=False,
        )

    def read(self, argv: list[str]) -> argparse.Namespace:
        """Options may stand between the other arguments, unless those end in a command."""
        takes_command = any(action.nargs == argparse.REMAINDER for action in self._actions)
        # argparse cannot mix them either if one that is no option excludes an option.
        rivals = (a for group in self._mutually_exclusive_groups for a in group._group_actions)
        if takes_command or "--" in argv or any(not action.option_strings for action in rivals):
            return self.parse_args(argv)
        arguments, left_over = self.parse_known_args(argv)
        return self.parse_intermixed_args(argv) if left_over else arguments

    def error(self, message: str) -> NoReturn:
        raise UsageError(Diagnostic(message, hint=f"see '{self.prog} --help'"))


def _filled(paragraph: str) -> str:
    return textwrap.fill(paragraph, 79)


def add_schedd(parser: Parser) -> None:
    parser.add_argument(
        "--schedd", metavar="NAME", type=schedd_name, help="a schedd other than the pool's own"
    )


def schedd_name(text: str) -> str:
    """An overlong subject would get no answer: the server drops the connection."""
    from kuntur_pool.errors import PoolError
    from kuntur_pool.keys import file_stem
    from kuntur_proto.subjects import Principal, Role

    try:
        file_stem(Principal(Role.SCHEDD, text))
    except PoolError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    return text


def add_constraint(parser: Parser, things: str) -> None:
    help = f"only the {things} for which this ClassAd expression is true"
    parser.add_argument("-c", "--constraint", metavar="EXPR", help=help)


def checked_by(parse: Callable[[str], T]) -> Callable[[str], T]:
    """A parser of the client as the type of an argument."""

    def convert(text: str) -> T:
        try:
            return parse(text)
        except InputError as error:
            problem = error.diagnostic
            raise argparse.ArgumentTypeError(f"{problem.message}; {problem.hint}") from None

    return convert


def count(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a count, such as 20")
    return int(text)


def duration_s(text: str) -> float:
    found = re.fullmatch(r"([0-9]+\.?[0-9]*|\.[0-9]+) ?([smhd]?)", text)
    if not found or not math.isfinite(float(found[1])):
        raise argparse.ArgumentTypeError(f"'{text}' is not a duration, such as 90, 10m, 2h or 1d")
    return float(found[1]) * {"m": 60, "h": 3600, "d": 86400}.get(found[2], 1)


def setting(text: str) -> str:
    if not text.partition("=")[0].strip() or "=" not in text:
        raise argparse.ArgumentTypeError(f"'{text}' is not a setting of the form KEY=VALUE")
    return text


def read_input(name: str) -> tuple[str, str]:
    """The text of a file, or of standard input for "-", and what to call it in diagnostics."""
    from pathlib import Path

    from kuntur_config.text import MAX_FILE_BYTES, decode_text, read_text

    if name != "-":
        return read_text(Path(name)), name
    data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(Diagnostic(f"standard input is larger than {MAX_FILE_BYTES >> 20} MiB"))
    return decode_text(data, "<stdin>"), "<stdin>"
