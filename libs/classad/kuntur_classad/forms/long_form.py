"""The long form: `Name = value` lines in old syntax, and a blank line after each ad."""

import re
from collections.abc import Iterable

from ..ad import ClassAd, Stored
from ..diagnostic import InputError, Place
from ..expr import Expr
from ..lexer import Source, stray_character
from ..printer import OLD_SYNTAX
from ..text import pairs_to_ad, parse_stored, to_tree
from ..values import fold_case

_BLANKS = " \t\r\f\v"
_ASSIGNMENT = re.compile(r"\s*+([A-Za-z_][\w.]*+|'(?:\\'|[^'])++')\s*+=\s*+", re.ASCII)


def read_long(source: Source) -> list[ClassAd]:
    ads = []
    pairs: list[tuple[str, Stored]] = []
    known: dict[str, tuple[str, Stored]] = {}  # the ads of one pool have most lines in common
    for number, line in enumerate([*source.text.split("\n"), ""], start=1):
        if pair := known.get(line):
            pairs.append(pair)
        elif not (content := line.strip(_BLANKS)) or content.startswith(("***", "-- ")):
            # condor_history's banners and condor_q's headings also stand between ads.
            if pairs:
                ads.append(pairs_to_ad(pairs))
            pairs = []
        elif not content.startswith("#"):
            known[line] = _read_line(line.rstrip(_BLANKS), source.origin.source, number)
            pairs.append(known[line])
    return ads


def _read_line(line: str, file: str, number: int) -> tuple[str, Stored]:
    found = _ASSIGNMENT.match(line)
    if found is None:
        raise _not_an_assignment(Source(line, Place(file, number)))
    name = found[1][1:-1].replace("\\'", "'") if found[1][0] == "'" else found[1]
    place = Place(file, number, found.end() + 1, line_text=line)
    return name, parse_stored(line[found.end() :].rstrip(";"), old_syntax=True, place=place)


def _not_an_assignment(line: Source) -> InputError:
    if stray := re.search(r"[^\t -~]", line.text.partition("=")[0]):
        return stray_character(line, stray.start())
    hint = "each attribute takes one line, and a blank line ends the ad"
    return line.error("expected 'Name = value'", 0, len(line.text), hint)


class LongForm:
    """Ads that follow one another have most lines in common, and those are printed only once."""

    def __init__(self) -> None:
        self._last: dict[str, Stored] = {}
        self._lines: dict[str, str] = {}

    def text(self, ad: ClassAd) -> str:
        """Names are sorted, as in `condor_q -long`."""
        last, lines, attributes = self._last, self._lines, dict(ad.items())
        if attributes.keys() != last.keys():
            lines = {name: lines.get(name, "") for name in sorted(attributes, key=fold_case)}
        self._last = {}  # in case a line fails
        for name, value in attributes.items():
            was = last.get(name)
            # Equal values may differ in text: 1, 1.0 and true; 0.0 and -0.0.
            if was is not value and (was != value or repr(was) != repr(value)):
                lines[name] = f"{OLD_SYNTAX.name(name)} = {_text(value)}\n"
        self._last, self._lines = attributes, lines
        return "".join(lines.values())


def write_long(ads: Iterable[ClassAd]) -> str:
    lines = LongForm()
    return "".join([f"{lines.text(ad)}\n" for ad in ads])


def _text(value: Stored) -> str:
    if isinstance(value, Expr):
        return OLD_SYNTAX.text(to_tree(value))
    if isinstance(value, str) and "\n" not in value and "\r" not in value:
        return OLD_SYNTAX.quoted(value, '"')  # at the line's end, a final backslash is no escape
    return OLD_SYNTAX.literal(value)
