"""Files of ads, in each form that HTCondor's tools print."""

import re
from collections.abc import Iterable
from typing import Literal

from ..ad import ClassAd
from ..diagnostic import Place
from ..lexer import Source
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
    return _READERS[form or _detect(text)](Source(text, Place(source)))


def format_ads(ads: Iterable[ClassAd], form: Literal["long", "new", "json", "xml"]) -> str:
    return _WRITERS[form](ads)


def _detect(text: str) -> str:
    gap = BLANKS_AND_COMMENTS
    if re.match(rf"{gap}(?:\[{gap}(?:\{{|\]{gap}\Z)|\{{{gap}[^\[])", text):
        return "json"
    if re.match(rf"{gap}[\[{{]", text):
        return "new"
    return "xml" if re.match(r"\s*+<", text) else "long"
