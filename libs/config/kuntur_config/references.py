"""Finds the `$(NAME:default)` and `$FUNCTION(...)` references in a text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from kuntur_classad.diagnostic import Diagnostic, InputError

MAX_DEPTH = 100
NAME = re.compile(r"[A-Za-z0-9_./]*")

_DOLLAR = re.compile(r"\$(\$?[A-Za-z0-9_]*)(\(?)")
_FUNCTION = re.compile(
    r"F(?i:[abdfnpquwx]*)|BASENAME|DIRNAME|ENV|INT|REAL|STRING|EVAL|SUBSTR|CHOICE"
    r"|RANDOM_CHOICE|RANDOM_INTEGER"
)
_PARENTHESIS = re.compile(r"[()]")
_CACHED_CHARS = 2000


@dataclass(frozen=True, slots=True)
class Reference:
    """`$(name:default)` or `$function(name)`, from `start` to `end` of the whole text."""

    function: str
    name: "Parts"
    default: "Parts | None"
    start: int
    end: int
    key: str | None
    """The lower-case name of a macro, unless the name is computed or this is a function."""


Parts = tuple[str | Reference, ...]


def parse(text: str) -> Parts:
    """Whatever is no reference stays text, `$$(Attr)` and a shell's `$(ls -l)` included."""
    return _parse_cached(text) if len(text) <= _CACHED_CHARS else _parse(text)


def walk(parts: Parts) -> Iterator[Reference]:
    """Every reference, before those nested in it."""
    for part in parts:
        if isinstance(part, Reference):
            yield part
            yield from walk(part.name)
            yield from walk(part.default or ())


def escape(text: str) -> str:
    """The text that expands to exactly `text`."""
    return text.replace("$", "$(DOLLAR)")


def split_arguments(text: str) -> list[str]:
    """Cut at the commas that stand outside of brackets and double quotes."""
    arguments = []
    start = depth = 0
    for token in re.finditer(r'"(?:[^"\\]|\\.)*"|[][(){},]', text):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and depth <= 0:
            arguments.append(text[start : token.start()])
            start = token.end()
    return [*arguments, text[start:]]


def closing_parentheses(text: str) -> dict[int, int]:
    """For the position after each '(' that is closed, the position of its ')'."""
    closers: dict[int, int] = {}
    opened: list[int] = []
    for found in _PARENTHESIS.finditer(text):
        if found[0] == "(":
            opened.append(found.end())
        elif opened:
            closers[opened.pop()] = found.start()
    return closers


def _parse(text: str) -> Parts:
    return _parts(text, 0, len(text), closing_parentheses(text), 0)


_parse_cached = lru_cache(maxsize=4096)(_parse)


def _parts(text: str, start: int, end: int, closers: dict[int, int], depth: int) -> Parts:
    if depth > MAX_DEPTH:
        raise InputError(Diagnostic(f"macros are nested more than {MAX_DEPTH} deep"))
    parts: list[str | Reference] = []
    position = start
    while found := _DOLLAR.search(text, position, end):
        position = found.end()
        function, close = found[1], closers.get(position) if found[2] else None
        if close is None or (function and not _FUNCTION.fullmatch(function)):
            continue
        name, default = _parts(text, position, close, closers, depth + 1), None
        if function in ("", "ENV"):
            head, default = _split_default(name)
            if not all(NAME.fullmatch(part) for part in head if isinstance(part, str)):
                parts += [text[start:position], *name]
                start = position = close
                continue
            name = head
        plain = not function and len(name) == 1
        key = name[0].lower() if plain and isinstance(name[0], str) else None
        parts.append(text[start : found.start()])
        parts.append(Reference(function, name, default, found.start(), close + 1, key))
        start = position = close + 1
    parts.append(text[start:end])
    return tuple(part for part in parts if part)


def _split_default(body: Parts) -> tuple[Parts, Parts | None]:
    for index, part in enumerate(body):
        if isinstance(part, str) and ":" in part:
            name, _, default = part.partition(":")
            return (*body[:index], name), (default, *body[index + 1 :])
    return body, None
