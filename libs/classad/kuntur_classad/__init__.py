"""The ClassAd language: parse, evaluate, print, match and explain.

Ads that only pass through a process are never parsed, so the parser, the compiler, the
function families and the regex engine each load on first use. A module that must start
quickly calls `classad.unparse`, since importing such a name counts as its use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .ad import ClassAd, Stored, Value
from .diagnostic import Diagnostic, InputError, Place
from .expr import Expr, References
from .matching import matches, rank
from .plain import Plain
from .table import AdTable
from .values import ERROR, UNDEFINED, AbsTime, RelTime, is_true

__all__ = [
    "ERROR",
    "UNDEFINED",
    "AbsTime",
    "AdTable",
    "ClassAd",
    "Diagnostic",
    "Expr",
    "InputError",
    "Place",
    "Plain",
    "References",
    "RelTime",
    "Stored",
    "Value",
    "explain_mismatch",
    "format_ads",
    "is_true",
    "matches",
    "parse_ads",
    "parse_expr",
    "parse_stored",
    "rank",
    "register_function",
    "to_json",
    "to_stored",
    "unparse",
]

_ON_FIRST_USE = {
    "explain_mismatch": ".explain",
    "format_ads": ".forms",
    "parse_ads": ".forms",
    "parse_expr": ".text",
    "parse_stored": ".text",
    "register_function": ".functions.plugins",
    "to_json": ".forms.json_form",
    "to_stored": ".text",
    "unparse": ".text",
}

if TYPE_CHECKING:
    from .explain import explain_mismatch
    from .forms import format_ads, parse_ads
    from .forms.json_form import to_json
    from .functions.plugins import register_function
    from .text import parse_expr, parse_stored, to_stored, unparse
else:

    def __getattr__(name: str) -> object:
        if name not in _ON_FIRST_USE:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_ON_FIRST_USE[name], __name__), name)
        return value
