"""Single expressions and values, from text and to text."""

import re

from .ad import ClassAd, Stored, Value
from .diagnostic import InputError, Place
from .expr import Expr
from .parser import parse_tree
from .printer import NEW_SYNTAX, OLD_SYNTAX
from .syntax import Call, List, Literal, Node, Record
from .times import format_abs_time, parse_abs_time
from .values import ERROR, AbsTime, RelTime

# Most values in an ad are one of these, and mean the same in both syntaxes.
_SIMPLE = re.compile(r'"([^"\\]*)"|(-?[1-9][0-9]{0,17}|0)|(-?[0-9]+\.[0-9]+)|(true|false)')


def parse_expr(text: str, *, old_syntax: bool = False, place: Place | None = None) -> Expr:
    """Parse now, or raise InputError. `place` is where the text starts in its file."""
    return Expr.from_tree(parse_tree(text, old_syntax=old_syntax, place=place))


def parse_stored(text: str, *, old_syntax: bool = False, place: Place | None = None) -> Stored:
    """Like `parse_expr`, but a plain literal becomes a Python value."""
    if simple := _SIMPLE.fullmatch(text):
        string, integer, real, _ = simple.groups()
        if string is not None:
            return string
        return int(integer) if integer else float(real) if real else text == "true"
    return tree_to_stored(parse_tree(text, old_syntax=old_syntax, place=place))


def unparse(value: Value | Expr, *, old_syntax: bool = False) -> str:
    """Text that parses back to the same value or expression."""
    if isinstance(value, Expr) and not old_syntax:
        return value.text
    return (OLD_SYNTAX if old_syntax else NEW_SYNTAX).text(to_tree(value))


def to_stored(value: Value) -> Stored:
    return value if isinstance(value, (int, float, str)) else Expr.from_tree(to_tree(value))


def tree_to_stored(tree: Node) -> Stored:
    if isinstance(tree, Literal) and isinstance(tree.value, (int, float, str)):
        return tree.value
    return Expr.from_tree(tree)


def record_to_ad(record: Record) -> ClassAd:
    return pairs_to_ad([(name, tree_to_stored(tree)) for name, tree in record.attributes])


def pairs_to_ad(pairs: list[tuple[str, Stored]]) -> ClassAd:
    """Of attributes with one name, the first gives the spelling and the last the value."""
    ad = ClassAd(dict(pairs))
    if len(ad) < len(pairs):
        ad.update(pairs)
    return ad


def to_tree(value: Value | Expr) -> Node:
    if isinstance(value, Expr):
        try:
            return value.tree
        except InputError:
            return Literal(ERROR)
    if isinstance(value, list):
        return List(tuple([to_tree(item) for item in value]))
    if isinstance(value, ClassAd):
        return Record(tuple([(name, to_tree(stored)) for name, stored in value.items()]))
    if isinstance(value, AbsTime):
        text = format_abs_time(value)
        if parse_abs_time(text) == value:
            return Call("absTime", (Literal(text),))
        return Call("absTime", (Literal(value.seconds), Literal(value.offset)))
    if isinstance(value, RelTime):
        return Call("relTime", (Literal(value.seconds),))
    return Literal(value)
