"""Functions that take a regular expression."""

import re
import time
from collections.abc import Callable

from ..compiler import compile_tree
from ..limits import MAX_STEPS, current_turn, note_passed
from ..operators import mismatch
from ..regex import SEARCH_LIMIT_S, Regex, RegexError, compile_regex
from ..scope import Compiled, Operand, Scope
from ..syntax import Name, Node, Select, attribute_of, children
from ..text import to_tree
from ..values import ERROR, UNDEFINED, fold_case, from_bytes, to_bytes
from .control import compile_finder
from .registry import function
from .string_lists import items_of

_STEPS_PER_SECOND = 2_000_000
_STEPS_PER_MATCH = 5
_MOST_STEPS = MAX_STEPS // 2
"""For one call. A slow one may only have been a pause of the garbage collector."""
_SLOW_STEPS = 1000


def _with_regex(
    scope: Scope, pattern: str, options: str, use: Callable[[Regex], Operand]
) -> Operand:
    """The engine does not say how many steps it took, so it is charged by processor time."""
    started = time.thread_time()
    try:
        return use(compile_regex(pattern, options))
    except RegexError as error:
        note_passed(str(error))
        return ERROR
    finally:
        steps = int((time.thread_time() - started) * _STEPS_PER_SECOND)
        if steps > _SLOW_STEPS:
            current_turn().add(2 * steps)  # An evaluation is charged leniently, but a turn in full.
        scope.run.spend(min(steps, _MOST_STEPS))


def _limit_s(scope: Scope) -> float:
    """A search need not go on when the evaluation can no longer pay for it."""
    left = scope.run.steps
    return (left + 1) / _STEPS_PER_SECOND if left < _MOST_STEPS else SEARCH_LIMIT_S


def _search(scope: Scope, pattern: str, options: str, subject: str) -> Operand:
    return _with_regex(
        scope, pattern, options, lambda regex: regex.search(subject, _limit_s(scope)) is not None
    )


@function("regexp", 2, 3, takes="scope and values")
def regexp(scope: Scope, pattern: Operand, subject: Operand, options: Operand = "") -> Operand:
    if not isinstance(pattern, str) or not isinstance(subject, str) or not isinstance(options, str):
        return mismatch(pattern, subject, options)
    return _search(scope, pattern, options, subject)


@function("regexpMember", 2, 3, takes="scope and values")
def regexp_member(scope: Scope, pattern: Operand, items: Operand, options: Operand = "") -> Operand:
    if not isinstance(pattern, str) or not isinstance(items, list) or not isinstance(options, str):
        return mismatch(pattern, items, options)
    for item in items:
        if not isinstance(item, str):
            if item is not UNDEFINED:
                return ERROR
        elif _search(scope, pattern, options, item) is True:
            return True
    return UNDEFINED if UNDEFINED in items else False


@function("stringList_regexpMember", 2, 4, takes="scope and values")
def string_list_regexp_member(
    scope: Scope, pattern: Operand, text: Operand, delimiters: Operand = ", ", options: Operand = ""
) -> Operand:
    if not (isinstance(pattern, str) and isinstance(text, str)):
        return ERROR
    if not (isinstance(delimiters, str) and isinstance(options, str)):
        return ERROR
    if _search(scope, pattern, options.lower(), "") is ERROR:
        return ERROR
    items = items_of(scope, text, delimiters)
    if not items:
        return UNDEFINED
    return any(_search(scope, pattern, options.lower(), item) is True for item in items)


def _register_substitution(name: str, implied: str) -> None:
    @function(name, 3, 4, takes="scope and values")
    def substitute(
        scope: Scope, pattern: Operand, subject: Operand, template: Operand, options: Operand = ""
    ) -> Operand:
        if not (isinstance(pattern, str) and isinstance(subject, str)) or not (
            isinstance(template, str) and isinstance(options, str)
        ):
            return mismatch(pattern, subject, template, options)
        flags = options + implied
        return _with_regex(
            scope, pattern, flags, lambda regex: _substitute(scope, regex, subject, template, flags)
        )


def _substitute(scope: Scope, regex: Regex, subject: str, template: str, flags: str) -> Operand:
    """`g` takes every match and not only the first; `f` keeps the text around the matches."""
    data = to_bytes(subject)
    pieces = re.split(r"\\([0-9])", template)
    output, position = [], 0
    for match in regex.matches(subject, _limit_s(scope)):
        parts = pieces.copy()
        for index in range(1, len(parts), 2):
            if int(parts[index]) >= len(match.groups):
                return ERROR
            parts[index] = match.groups[int(parts[index])]
        scope.run.spend(_STEPS_PER_MATCH + len(parts))
        scope.run.spend_chars(sum(map(len, parts)))
        if "f" in flags:
            output.append(data[position : match.start])
        output.append(to_bytes("".join(parts)))
        position = match.end
        if "g" not in flags:
            break
        if match.start == len(data):
            return ERROR  # as in HTCondor, which cannot go on from an empty match at the end
    return from_bytes(b"".join(output) + (data[position:] if "f" in flags else b""))


_register_substitution("regexps", "")
_register_substitution("replace", "f")
_register_substitution("replaceAll", "fg")


@function("unresolved", 1, 2, takes="trees")
def unresolved(attribute: Node, pattern: Node | None = None) -> Compiled:
    """The names that an attribute needs from another ad, or whether one matches a pattern."""
    find = compile_finder(attribute)
    pattern_of = None if pattern is None else compile_tree(pattern)

    def names_or_match(scope: Scope) -> Operand:
        if find is None:
            return ERROR
        stored = find(scope)
        if stored is None:
            return UNDEFINED
        names = _external_names(scope, to_tree(stored))
        if pattern_of is None:
            return ",".join(names)
        wanted = pattern_of(scope)
        if not isinstance(wanted, str):
            return ERROR

        def any_matches(regex: Regex) -> Operand:
            deadline = time.thread_time() + _limit_s(scope)
            found = (regex.matches(name, deadline - time.thread_time()) for name in names)
            return any(match.groups[0] for matches in found for match in matches)

        return _with_regex(scope, wanted, "i", any_matches)

    return names_or_match


def _external_names(scope: Scope, tree: Node) -> list[str]:
    external: dict[str, str] = {}
    pending, followed = [(scope, tree)], set()
    while pending:
        scope, node = pending.pop()
        scope.run.spend(1)
        attribute = attribute_of(node)
        if attribute is None or not isinstance(node, (Name, Select)):
            pending += [(scope, child) for child in children(node)]
            continue
        side, key = attribute
        holder = scope.opposite() if side == "target" else scope
        found = None if holder is None else holder.find(key)
        if found is None:
            external[fold_case(f"{side}.{key}" if side else key)] = node.name
        elif (mark := (key, found[0].flipped)) not in followed:
            followed.add(mark)
            pending.append((found[0], to_tree(found[1])))
    return [external[key] for key in sorted(external, key=lambda key: (len(key), key))]
