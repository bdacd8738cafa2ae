"""Cutting `a && b && c` into its terms without parsing it.

Jobs' requirements differ in a term or two and share the rest, which are then parsed only once.
"""

import re

from ..diagnostic import InputError
from ..expr import Expr
from ..limits import MAX_NESTING

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_FLAT_GROUP = rf"""\((?:[^()\[\]{{}}"'/]++|{_STRING})*+\)"""
_MARKS = re.compile(rf"""{_FLAT_GROUP}|{_STRING}|[()\[\]{{}}?"']|&&|\|\||/[/*]""", re.DOTALL)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_MAX_CHARS = 10_000


def terms_of(expression: Expr) -> list[Expr] | None:
    """None unless it is plainly a conjunction of terms that parse."""
    text = expression.text
    if "&&" not in text or len(text) > _MAX_CHARS or (texts := _cut(text)) is None:
        return None
    terms = list(map(Expr, texts))
    try:
        for term in terms:
            term.check()
    except InputError:
        return None
    return terms


def _cut(text: str) -> list[str] | None:
    terms, depth, start = [], 0, 0
    for found in _MARKS.finditer(text):
        mark = found[0]
        if mark in _DEPTH:
            depth += _DEPTH[mark]
            if depth < 0:
                return None
        elif mark in ('"', "'", "//", "/*") or (not depth and mark in ("||", "?")):
            return None
        elif not depth and mark == "&&":
            terms += _unwrapped(text[start : found.start()])
            start = found.end()
    return [*terms, *_unwrapped(text[start:])] if terms else None


def _unwrapped(term: str) -> list[str]:
    """The terms of one in brackets, if it is too short to be nested too deeply."""
    bare = term.strip(" ")
    if "&&" not in bare:
        return [bare]
    is_wrapped = bare.startswith("(") and bare.endswith(")") and len(bare) < MAX_NESTING
    return (is_wrapped and _cut(bare[1:-1])) or [bare]
