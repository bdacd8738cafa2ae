"""Ads and strings from text."""

import contextlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import IO, Literal

import kuntur_classad as core
from kuntur.htcondor.classad.ads import ClassAd
from kuntur.htcondor.errors import ClassAdParseError, translated
from kuntur_classad.printer import CONVERSION


class ParserType(IntEnum):
    Auto = -1
    Old = 0
    XML = 1
    JSON = 2
    New = 3
    FileAuto = 4


_FORMS: dict[ParserType, Literal["long", "new", "json", "xml"]] = {
    ParserType.Old: "long",
    ParserType.XML: "xml",
    ParserType.JSON: "json",
    ParserType.New: "new",
}


def parseAds(input: str | Iterable[str], parser: ParserType = ParserType.Auto) -> Iterator[ClassAd]:
    """Of a text, or of the rest of a file."""
    text = input if isinstance(input, str) else "".join(input)
    with translated(ClassAdParseError):
        return map(ClassAd._of, core.parse_ads(text, _FORMS.get(parser)))


def parseOne(input: str | Iterable[str], parser: ParserType = ParserType.Auto) -> ClassAd:
    """All the ads, merged into one."""
    merged = ClassAd()
    for ad in parseAds(input, parser):
        merged._ad.update(ad._ad)
    return merged


def parseNext(input: str | IO[str], parser: ParserType = ParserType.Auto) -> ClassAd | None:
    """The first ad of a text or the next of a file, if there is one."""
    if isinstance(input, str):
        return next(parseAds(input, parser), None)
    ads = _up_to_the_end_of_an_ad(input, parser)
    if len(ads) > 1:
        raise ClassAdParseError("the file holds its ads in a list: read it with parseAds")
    return ads[0] if ads else None


def _up_to_the_end_of_an_ad(file: IO[str], parser: ParserType) -> list[ClassAd]:
    text = ""
    while character := file.read(1):
        text += character
        if character in "]}" and text.lstrip().startswith(("[", "{", "/")):
            with contextlib.suppress(ClassAdParseError):  # the bracket closed something inside
                return list(parseAds(text, parser))
        is_blank_line = character == "\n" and not text[:-1].rpartition("\n")[2].strip()
        is_long = is_blank_line and not text.lstrip().startswith(("[", "{", "/", "<"))
        if is_long and (ads := list(parseAds(text, parser))):
            return ads
    return list(parseAds(text, parser))


def quote(input: str) -> str:
    """The string as a literal."""
    if not isinstance(input, str):
        raise TypeError(f"only a string can be quoted, not {type(input).__name__}")
    return CONVERSION.string(input)


def unquote(input: str) -> str:
    with translated(ClassAdParseError):
        stored = core.parse_stored(input)
    if not isinstance(stored, str):
        raise ClassAdParseError(f"{input!r} is not a string in double quotes")
    return stored
