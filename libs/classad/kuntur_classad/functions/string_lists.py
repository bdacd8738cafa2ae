"""Functions on strings that hold lists, such as "a, b, c"."""

import re
from collections.abc import Callable

from ..operators import mismatch, truncate
from ..scope import Operand, Scope
from ..values import ERROR, UNDEFINED, Special, fold_case
from .kinds import as_real
from .registry import function

BLANKS = " \t\n\r\f\v"


def _pieces(scope: Scope, text: str, delimiters: str) -> list[str]:
    """What stands between the delimiters, empty pieces too."""
    if not delimiters:
        return [text]
    text = text.translate(dict.fromkeys(map(ord, delimiters), delimiters[0]))
    scope.run.spend(text.count(delimiters[0]))
    return text.split(delimiters[0])


def items_of(scope: Scope, text: str, delimiters: str) -> list[str]:
    return [item for piece in _pieces(scope, text, delimiters) if (item := piece.strip(BLANKS))]


@function("stringListSize", 1, 2, takes="scope and values")
def string_list_size(scope: Scope, text: Operand, delimiters: Operand = ", ") -> Operand:
    if not isinstance(text, str) or not isinstance(delimiters, str):
        return ERROR
    return len(items_of(scope, text, delimiters))


def _register_summary(name: str, summary: Callable[[list[float]], float], empty: Operand) -> None:
    @function(name, 1, 2, takes="scope and values")
    def summarise(scope: Scope, text: Operand, delimiters: Operand = ", ") -> Operand:
        if not isinstance(text, str) or not isinstance(delimiters, str):
            return ERROR
        items = items_of(scope, text, delimiters)
        numbers = [number for number in map(as_real, items) if not isinstance(number, Special)]
        if len(numbers) < len(items):
            return ERROR
        if not numbers:
            return empty
        return (
            summary(numbers)
            if re.search("[^-+0-9]", "".join(items))
            else truncate(summary(numbers))
        )


_register_summary("stringListSum", sum, 0.0)
_register_summary("stringListAvg", lambda numbers: sum(numbers) / len(numbers), 0.0)
_register_summary("stringListMin", min, UNDEFINED)
_register_summary("stringListMax", max, UNDEFINED)


def _register_membership(name: str, *, subset: bool, fold: Callable[[str], str] = str) -> None:
    @function(name, 2, 3, takes="scope and values")
    def contains(
        scope: Scope, wanted: Operand, text: Operand, delimiters: Operand = UNDEFINED
    ) -> Operand:
        """One undefined list or item counts as empty."""
        if not all(isinstance(v, str) or v is UNDEFINED for v in (wanted, text, delimiters)):
            return ERROR
        if wanted is UNDEFINED and text is UNDEFINED:
            return UNDEFINED
        wanted, text = (value if isinstance(value, str) else "" for value in (wanted, text))
        delimiters = delimiters if isinstance(delimiters, str) else ", \t\r\n"
        present = set(map(fold, items_of(scope, text, delimiters)))
        if not subset:
            return fold(wanted) in present
        items = items_of(scope, wanted, delimiters)
        return present.issuperset(map(fold, items)) if items else not wanted


_register_membership("stringListMember", subset=False)
_register_membership("stringListIMember", subset=False, fold=fold_case)
_register_membership("stringListSubsetMatch", subset=True)
_register_membership("stringListISubsetMatch", subset=True, fold=fold_case)


@function("stringListsIntersect", 2, 3, takes="scope and values")
def string_lists_intersect(
    scope: Scope, a: Operand, b: Operand, delimiters: Operand = ""
) -> Operand:
    if not isinstance(a, str) or not isinstance(b, str) or not isinstance(delimiters, str):
        return mismatch(a, b, delimiters)
    left, right = (set(_pieces(scope, text, delimiters or ", ")) for text in (a, b))
    return bool(left & right - {""})


@function("split", 1, 2, takes="scope and values")
def split(scope: Scope, text: Operand, delimiters: Operand = ", \t") -> Operand:
    """Runs of delimiters count as one, but the same visible one twice leaves an empty item."""
    if not isinstance(text, str) or not isinstance(delimiters, str):
        return ERROR
    items: list[Operand] = []
    position, last_visible = 0, None
    for piece in _pieces(scope, text, delimiters):
        position += len(piece)
        delimiter = text[position : position + 1]
        if piece or delimiter == last_visible:
            items.append(piece)
        if delimiter not in BLANKS:
            last_visible = delimiter
        position += 1
    return items


@function("splitUserName", 1)
def split_user_name(name: Operand) -> Operand:
    return [*name.partition("@")[::2]] if isinstance(name, str) else ERROR


@function("splitSlotName", 1)
def split_slot_name(name: Operand) -> Operand:
    return ["", name] if isinstance(name, str) and "@" not in name else split_user_name(name)
