"""Writing for people and for programs. Users' text never reaches a terminal as control codes."""

import contextlib
import io
import os
import re
import sys
from typing import TextIO

# Control characters, line and paragraph separators, and the marks that reorder text.
_CONTROLS = "\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_UNSAFE = re.compile(f"[{_CONTROLS}]")

_STYLES = {"bold": "1", "error": "1;31", "problem": "1;31", "warning": "1;33", "note": "1;36"}
_GRADE = re.compile(r"(?:^|(?<=: ))(error|problem|warning|note)(?=: )")


def prepare_streams() -> None:
    """After this, no text fails to encode, and a closed stream swallows what it is given."""
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115, PTH123
        elif name != "stdin" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def printable(text: str) -> str:
    """One line, with every character that does not print spelt out as an escape."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else _escape(c) for c in text)


def is_screen(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def paint(text: str, style: str, stream: TextIO) -> str:
    """All colour comes from here, or from rich, which keeps the same rules."""
    if is_screen(stream) and not os.environ.get("NO_COLOR"):
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
    return text


def say(text: str, *, graded: bool = False) -> None:
    """Lines for a person, on stdout. `graded` ones have a word such as "warning:"."""
    lines = _printable_lines(text)
    sys.stdout.write(_with_grade(lines, sys.stdout) if graded else lines)


def report(*problems: object) -> None:
    """Diagnostics, on stderr. Where both streams share a pipe, they come in the order said."""
    with contextlib.suppress(OSError):  # this may be the report of that very error
        sys.stdout.flush()
    for problem in problems:
        sys.stderr.write(_with_grade(_printable_lines(str(problem)), sys.stderr))
    sys.stderr.flush()


def emit(data: str, *, exact: bool = False) -> None:
    """Ads or JSON, on stdout: exactly as they are for a program, and safely for a terminal.

    Unless it is to be `exact`, the last line is ended.
    """
    if not exact and not data.endswith("\n"):
        data += "\n"
    if sys.stdout.isatty():
        sys.stdout.write(_UNSAFE.sub(lambda found: f"\\u{ord(found[0]):04x}", data))
        return
    sys.stdout.flush()
    sys.stdout.buffer.write(data.encode(errors="surrogateescape"))


def _with_grade(text: str, stream: TextIO) -> str:
    return _GRADE.sub(lambda found: paint(found[1], found[1], stream), text, count=1)


def _printable_lines(text: str) -> str:
    return "".join(f"{printable(line)}\n" for line in text.split("\n"))


def _escape(character: str) -> str:
    if "\udc80" <= character <= "\udcff":  # a byte that is not UTF-8
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
