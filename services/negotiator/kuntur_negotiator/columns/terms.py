"""Cutting `a && b && c` into its terms without parsing it.

Jobs' requirements differ in a term or two and share the rest, which are then parsed only once.
"""

import re

from kuntur_classad import Expr, InputError

_MARKS = re.compile(r""""(?:[^"\\]|\\.)*"|[()\[\]{}?"']|&&|\|\||/[/*]""", re.DOTALL)
_DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
_MAX_CHARS = 10_000


def terms_of(expression: Expr) -> list[Expr] | None:
    """None unless it is plainly a conjunction of terms that parse."""
    text, depth, start = expression.text, 0, 0
    terms = []
    if len(text) > _MAX_CHARS:
        return None
    for found in _MARKS.finditer(text):
        mark = found[0]
        if mark in ('"', "'", "//", "/*") or (not depth and mark in ("||", "?")):
            return None
        depth += _DEPTH.get(mark, 0)
        if not depth and mark == "&&":
            terms.append(Expr(text[start : found.start()]))
            start = found.end()
    if not terms:
        return None
    terms.append(Expr(text[start:]))
    try:
        for term in terms:
            term.check()
    except InputError:
        return None
    return terms
