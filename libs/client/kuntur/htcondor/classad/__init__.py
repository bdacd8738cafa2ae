"""The part of HTCondor's ClassAd bindings that tools use, over Kuntur's own ClassAds.

`kuntur shims DIR --python` offers this module as `classad2` and `classad`.
"""

from typing import TYPE_CHECKING

from kuntur.htcondor.classad.ads import ClassAd, ExprTree, Value
from kuntur.htcondor.classad.parsing import (
    ParserType,
    parseAds,
    parseNext,
    parseOne,
    quote,
    unquote,
)
from kuntur.htcondor.errors import ClassAdException, ClassAdParseError, absent

Parser = ParserType  # its name in version 1

__all__ = [
    "ClassAd",
    "ClassAdException",
    "ClassAdParseError",
    "ExprTree",
    "Parser",
    "ParserType",
    "Value",
    "parseAds",
    "parseNext",
    "parseOne",
    "quote",
    "unquote",
    "version",
]

_LACKING = {
    "Attribute Function Literal": "give ExprTree the expression's text",
    "parse parseOld parseOldAds": "use parseOne or parseAds",
    "register registerLibrary": "a plugin can add functions",
    "lastError": "each exception says what went wrong",
    "ClassAdEnumError ClassAdEvaluationError ClassAdInternalError ClassAdOSError"
    " ClassAdTypeError ClassAdValueError": "catch ClassAdException",
}


def version() -> str:
    """The release of HTCondor whose language this is."""
    from kuntur_config.banners import VERSION

    return VERSION.split()[1]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise absent("classad", name, _LACKING)
