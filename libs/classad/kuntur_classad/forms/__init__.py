"""Files of ads, in each form that HTCondor's tools print."""

import re
from collections.abc import Iterable
from typing import Literal

from ..ad import ClassAd
from ..diagnostic import Diagnostic, InputError, Place
from ..lexer import Source
from ..plain import is_utf8
from ..printer import NEW_SYNTAX
from .json_form import BLANKS_AND_COMMENTS, read_json, write_json
from .long_form import read_long, write_long
from .new_form import read_new, write_new
from .xml_form import read_xml, write_xml

_READERS = {"long": read_long, "new": read_new, "json": read_json, "xml": read_xml}
_WRITERS = {"long": write_long, "new": write_new, "json": write_json, "xml": write_xml}


def parse_ads(
    text: str, form: Literal["long", "new", "json", "xml"] | None = None, *, source: str = "<ad>"
) -> list[ClassAd]:
    """Every ad in `text`, or InputError. Without `form`, the first characters tell it."""
    text = text.removeprefix("\ufeff")
    ads = _READERS[form or _detect(text)](Source(text, Place(source)))
    for ad in ads:
        if not is_utf8("".join(ad)):  # a value has escapes to travel in, and a name has none
            name = next(name for name in ad if not is_utf8(name))
            message = f"the attribute name {NEW_SYNTAX.name(name)} is not UTF-8"
            raise InputError(Diagnostic(message, Place(source), "save the file as UTF-8"))
    return ads


def format_ads(ads: Iterable[ClassAd], form: Literal["long", "new", "json", "xml"]) -> str:
    return _WRITERS[form](ads)


def _detect(text: str) -> str:
    gap = BLANKS_AND_COMMENTS
    if re.match(rf"{gap}(?:\[{gap}(?:\{{|\]{gap}\Z)|\{{{gap}[^\[])", text):
        return "json"
    if re.match(rf"{gap}[\[{{]", text):
        return "new"
    return "xml" if re.match(r"\s*+<", text) else "long"
