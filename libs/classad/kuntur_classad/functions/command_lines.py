"""Functions on a job's arguments and environment, in HTCondor's two notations."""

import re

from ..scope import Operand, Scope
from ..values import ERROR, UNDEFINED
from .registry import MANY, function

_BLANKS = " \t\n\r"


def split_words(text: str) -> list[str] | None:
    """Version 2: blanks part words, except inside '...', where '' is one quote."""
    if text.count("'") % 2:
        return None
    return [
        re.sub("'((?:[^']|'')*+)'", lambda quoted: quoted[1].replace("''", "'"), word)
        for word in re.findall(f"(?:[^'{_BLANKS}]++|'[^']*+')++", text)
    ]


def join_words(words: list[str]) -> str:
    def quote(found: re.Match[str]) -> str:
        return "'" + found[0].replace("'", "''") + "'"

    return " ".join(re.sub(f"['{_BLANKS}]+", quote, word) or "''" for word in words)


@function("argsToList", 1, 2, takes="scope and values")
def args_to_list(scope: Scope, text: Operand, version: Operand = 2) -> Operand:
    if not isinstance(text, str) or type(version) is not int or version not in (1, 2):
        return ERROR
    scope.run.spend(len(text) // 2)
    words = split_words(text) if version == 2 else re.findall(f"[^{_BLANKS}]+", text)
    return ERROR if words is None else [*words]


@function("listToArgs", 1, 2)
def list_to_args(items: Operand, version: Operand = 2) -> Operand:
    if not isinstance(items, list) or type(version) is not int or version not in (1, 2):
        return ERROR
    words = [item for item in items if isinstance(item, str)]
    if len(words) < len(items):
        return ERROR
    if version == 2:
        return join_words(words)
    return ERROR if re.search(f"[{_BLANKS}]", "".join(words)) else " ".join(words).lstrip(" ")


def _environment(entries: list[str]) -> Operand:
    """Version 2, sorted by name. Of entries with one name, the last counts."""
    by_name = {}
    for entry in entries:
        name, equals, _ = entry.partition("=")
        if not name or not (equals or "$$" in entry):
            return ERROR
        by_name[name] = entry
    return join_words([by_name[name] for name in sorted(by_name)])


@function("envV1ToV2", 1, takes="scope and values")
def env_v1_to_v2(scope: Scope, text: Operand) -> Operand:
    if not isinstance(text, str):
        return UNDEFINED if text is UNDEFINED else ERROR
    scope.run.spend(len(text) // 2)
    delimiter = text[0] if text and text[0] in "!#$%&*+,-/:;<>?@^`|~\x1f" else ";"
    entries = (entry.lstrip(_BLANKS) for entry in text.replace("\n", delimiter).split(delimiter))
    return _environment([entry for entry in entries if entry])


@function("mergeEnvironment", 0, MANY, takes="scope and values")
def merge_environment(scope: Scope, *values: Operand) -> Operand:
    entries: list[str] = []
    for value in values:
        words = [] if value is UNDEFINED else args_to_list(scope, value)
        if not isinstance(words, list):
            return ERROR
        entries += map(str, words)
    return _environment(entries)
