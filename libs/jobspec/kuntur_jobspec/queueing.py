"""The queue statement: how many jobs, and with which items."""

import glob
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from kuntur_classad import Diagnostic, InputError, Place
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Macros
from kuntur_config.spelling import comment_hint, did_you_mean, name_character
from kuntur_config.statements import Command
from kuntur_config.text import read_text
from kuntur_jobspec.scalars import read_integer, words

_MODES = ("in", "from", "matching")
_MODE = re.compile(r"(?:^|\s)(in|from|matching)(?=[\s(]|$)\s*", re.IGNORECASE | re.ASCII)
_LAST_VARIABLE = re.compile(r"(?:^|[\s,])([A-Za-z_][\w.]*+)[\s,]*+$", re.ASCII)
_QUALIFIER = re.compile(r"(files|dirs|any|table)(?:\s+|(?=\())", re.IGNORECASE | re.ASCII)
_BOUND = r"\s*([-+]?[0-9]{1,18})?\s*"
_SLICE = re.compile(rf"\[{_BOUND}(?::{_BOUND})?(?::{_BOUND})?\]\s*")
_FIELD_SEPARATOR = re.compile(r"[, \t][ \t]*")
_COMMA = re.compile(r"[ \t]*,[ \t]*")
_UNIT_SEPARATOR = re.compile(r"[ \t]*\x1f[ \t]*")
_MOST_LINES = 10_000_000
_MOST_PATHS = 1_000_000
"""Both before any slice, and only if MAX_JOBS_PER_SUBMISSION is not more."""
_FORMS = "write 'queue 5', 'queue x in (a, b)', 'queue x, y from FILE' or 'queue x matching *.dat'"


@dataclass(frozen=True, slots=True)
class Queue:
    place: Place | None
    count: int = 1
    """Jobs for each item."""
    variables: tuple[str, ...] = ()
    items: tuple[tuple[str, ...], ...] = (("0",),)
    """For each: its index in the list before any slice, then a value for each variable."""

    @property
    def size(self) -> int:
        return self.count * len(self.items)


def read_queue(command: Command, macros: Macros, warnings: list[Diagnostic], most: int) -> Queue:
    """`most` is MAX_JOBS_PER_SUBMISSION."""
    return _Statement(command, macros, warnings, most).read()


def too_many(jobs: str, most: int, place: Place | None) -> InputError:
    message = f"this makes {jobs} jobs, and MAX_JOBS_PER_SUBMISSION allows {most:,}"
    hint = "submit them in parts, or give each job more of the work"
    return InputError(Diagnostic(message, place, hint))


class _Statement:
    def __init__(
        self, command: Command, macros: Macros, warnings: list[Diagnostic], most: int
    ) -> None:
        self._most = most
        self._command = command
        self._macros = macros
        self._warnings = warnings
        self._place = command.rest.place() if command.rest.text else command.place

    def read(self) -> Queue:
        text = self._macros.expand(self._command.rest.text, self._place).strip(BLANKS)
        if not (found := _MODE.search(text)):
            return Queue(self._place, self._count(text))
        head, mode, tail = text[: found.start()], found[1].lower(), text[found.end() :]
        variables: list[str] = []
        while last := _LAST_VARIABLE.search(head):
            variables.insert(0, last[1])
            head = head[: last.start()]
        count = self._count(head.strip(BLANKS))
        qualifier, chosen, tail = self._options(mode, tail)
        rows = self._rows(mode, tail)
        if mode == "matching":
            rows = list(self._matches(rows, qualifier))
        if qualifier == "table":
            variables, rows = self._heading(rows), rows[1:]
        variables = variables or ["Item"]
        if len(variables) > 1:
            rows = [row for row in rows if row.strip(", \t")]  # a spreadsheet's blank row
        if len(range(len(rows))[chosen]) > self._most:
            raise too_many(f"{count * len(range(len(rows))[chosen]):,}", self._most, self._place)
        separator = _COMMA if qualifier == "table" else _FIELD_SEPARATOR
        items = tuple(
            (str(index), *_fields(rows[index], len(variables), separator))
            for index in range(len(rows))[chosen]
        )
        if len(variables) > 1 and items:
            self._mind_the_last_field(variables[-1], [item[-1] for item in items])
        return Queue(self._place, count, tuple(variables), items)

    def _mind_the_last_field(self, name: str, values: list[str]) -> None:
        """It takes the rest of the row, so that is where a misread row shows."""
        if not any(values):
            hint = "fields are separated by commas or blanks, in rows that come 'from' a list"
            self._warn(f"{name} is empty in every row", hint)
        elif odd := next((value for value in values if value != value.strip(",")), None):
            hint = "remove a comma that ends the row, or a blank before a comma"
            self._warn(f"in one row, {name} is '{odd}'", hint)

    def _count(self, text: str) -> int:
        if not text:
            return 1
        count = int(text) if re.fullmatch(r"[0-9]{1,99}", text) else read_integer(text)
        if count is not None and count >= 0:
            return count
        hint = next(filter(None, (did_you_mean(word, _MODES) for word in words(text))), _FORMS)
        if not text.isascii():
            hint = f"it holds {name_character(next(c for c in text if not c.isascii()))}"
        raise self._refusal(f"'{text}' is not a number of jobs", hint)

    def _options(self, mode: str, tail: str) -> tuple[str, slice, str]:
        qualifier, chosen = "", slice(None)
        while True:
            if found := _QUALIFIER.match(tail):
                qualifier = found[1].lower()
                if mode != (owner := "from" if qualifier == "table" else "matching"):
                    raise self._refusal(f"'{qualifier}' goes with '{owner}', not with '{mode}'")
                if qualifier == "table" and found[0] == found[1]:
                    hint = "a table has names in its first row, and commas between its fields"
                    raise self._refusal("Kuntur has no options for 'table'", hint)
            elif found := _SLICE.match(tail):
                if mode == "matching" and ":" not in found[0]:
                    return qualifier, chosen, tail  # a pattern such as [12].dat
                chosen = slice(*(int(bound) if bound else None for bound in found.groups()))
                if chosen.step is not None and chosen.step < 1:
                    raise self._refusal("the step of a slice must be 1 or more")
            elif tail.startswith("[") and mode != "matching":
                raise self._refusal("this is not a slice", "write [start:end] or [start:end:step]")
            else:
                return qualifier, chosen, tail
            tail = tail[found.end() :]

    def _rows(self, mode: str, tail: str) -> list[str]:
        if not tail:
            raise self._refusal(f"nothing follows '{mode}'", _FORMS)
        if tail[0] != "(":
            lines = self._external_lines(tail) if mode == "from" else [tail]
        elif tail[-1] == ")":
            lines = [tail[1:-1]]
        else:
            lines = [tail[1:], *self._inline_lines()]
        if mode == "from":
            return [row for line in lines if (row := line.strip(BLANKS))]
        return [word for line in lines for word in words(line)]

    def _inline_lines(self) -> Iterator[str]:
        while (line := self._command.lines.logical()) is not None:
            if line.text.startswith(")"):
                return
            yield line.text
        raise self._refusal("this list is never closed", "end it with ')' on a line of its own")

    def _external_lines(self, source: str) -> list[str]:
        macros = self._macros
        if source.endswith("|"):
            from kuntur_config.programs import output_of

            program = source[:-1].rstrip(BLANKS)
            text = output_of(program, self._place, cwd=macros.cwd, environ=macros.environ)
        else:
            try:
                text = read_text(Path("/dev/stdin") if source == "-" else macros.cwd / source)
            except InputError as error:
                if error.diagnostic.place:
                    raise
                raise self._refusal(error.diagnostic.message) from None
        if text.count("\n") > (most := max(_MOST_LINES, self._most + 1)):
            hint = "a slice may choose from so many; MAX_JOBS_PER_SUBMISSION limits the jobs"
            raise self._refusal(f"'{source}' has more than the limit of {most:,} lines", hint)
        if comment := re.search(r"^[ \t]*(#.*)", text, re.MULTILINE):
            hint = "a file of items has no comments: remove the line if it is one"
            self._warn(f"the line '{comment[1]}' of '{source}' is an item too", hint)
        return text.split("\n")

    def _matches(self, patterns: list[str], qualifier: str) -> Iterator[str]:
        seen: set[str] = set()
        for pattern in patterns:
            found = glob.iglob(pattern, root_dir=self._macros.cwd)  # noqa: PTH207  keeps './'
            paths = list(islice(found, (most := max(_MOST_PATHS, self._most)) + 1))
            if len(paths) > most:
                raise too_many(f"over {most:,}", self._most, self._place)
            marked = (p.rstrip("/") + "/" if (self._macros.cwd / p).is_dir() else p for p in paths)
            wanted = sorted(
                path for path in marked if qualifier != ("files" if path[-1] == "/" else "dirs")
            )
            if not wanted:
                self._warn(f"nothing matches '{pattern}'")
            yield from (path for path in wanted if path not in seen)
            seen.update(wanted)

    def _heading(self, rows: list[str]) -> list[str]:
        names = _COMMA.split(rows[0]) if rows else [""]
        for name in names:
            if not re.fullmatch(r"[\w.]+", name, re.ASCII):
                hint = "the first row of a table holds names without quotes, separated by commas"
                raise self._refusal(f"'{name}' cannot name a column", hint)
        return names

    def _refusal(self, message: str, hint: str = "") -> InputError:
        return InputError(Diagnostic(message, self._place, comment_hint(self._place) or hint))

    def _warn(self, message: str, hint: str = "") -> None:
        self._warnings.append(Diagnostic(message, self._place, hint, "warning"))


def _fields(row: str, count: int, separator: re.Pattern[str]) -> list[str]:
    """The last variable takes the rest of the row."""
    if count == 1:
        return [row]
    fields = (_UNIT_SEPARATOR if "\x1f" in row else separator).split(row, count - 1)
    return fields + [""] * (count - len(fields))
