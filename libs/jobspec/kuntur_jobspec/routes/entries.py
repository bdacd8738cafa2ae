"""Cuts JOB_ROUTER_ENTRIES and its kin into entries, so that one fault spoils one route."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from kuntur_classad import ClassAd, Diagnostic, InputError, Place, parse_ads
from kuntur_config import Config
from kuntur_config.lines import Passage
from kuntur_config.macros import Assignment
from kuntur_config.references import parse
from kuntur_config.spelling import did_you_mean

_COMMENT = r"//[^\n]*|/\*.*?\*/"
_GAP = re.compile(rf"(?:[\s,]|{_COMMENT}|#[^\n]*)*+", re.DOTALL)
_TOKEN = re.compile(rf"""(?P<comment>{_COMMENT})|"(?:[^"\\\n]|\\.)*+"|\w+|\S""", re.DOTALL)
_STATEMENTS_END = re.compile(r"(?im)^[ \t]*transform\b[ \t\d]*$|^(?=[ \t]*\[)|\Z")
_STATEMENT = re.compile(r"[A-Za-z_][^\n;\[\]]*(?:\n|\Z)")
_NAME = re.compile(r'(?im)\bname\s*=\s*"([^"\n]+)"|^[ \t]*name[ \t]+([^=\s].*)')


def written_value(config: Config, knob: str) -> Passage:
    """A knob's expanded text, each part of which knows the line that it came from."""
    text = config.text(knob)
    traced = _trace(config, knob.lower(), config.macros.assignments, frozenset())
    # Computed names and chance cannot be traced.
    return traced if traced.text.strip() == text else Passage.at(text, config.origin(knob))


def _trace(
    config: Config, key: str, lines: Sequence[Assignment], inside: frozenset[str]
) -> Passage:
    macros = config.macros
    setting = [i for i, line in enumerate(lines) if key in macros.aliases(line.name.lower())]
    if not setting:
        return Passage("")
    line = lines[setting[-1]]
    pieces, offset = [], 0
    for part in parse(line.value.text):
        if isinstance(part, str):
            pieces.append(line.value.between(offset, offset + len(part)))
            offset += len(part)
            continue
        text, offset = line.value.text[part.start : part.end], part.end
        if part.key == key:
            pieces.append(_trace(config, key, lines[: setting[-1]], inside))
            continue
        piece = Passage.at(macros.expand(text), line.value.place(part.start, len(text)))
        if part.key and part.key not in inside and "[" in piece.text:
            traced = _trace(config, part.key, macros.assignments, inside | {key})
            piece = traced if traced.text == piece.text else piece
        pieces.append(piece)
    return Passage.join("", pieces)


def split_entries(whole: Passage) -> Iterator[Passage]:
    """Ads in brackets, runs of statements that end at TRANSFORM, and text that is neither."""
    text, end = whole.text, 0
    while (gap := _GAP.match(text, end)) and (start := gap.end()) < len(text):
        if text[start] == "[":
            end = _end_of_ad(text, start)
        elif _STATEMENT.match(text, start) and (found := _STATEMENTS_END.search(text, start + 1)):
            end = found.end()
        elif (end := text.find("[", start)) < 0:
            end = len(text)
        yield whole.between(start, end)


def _end_of_ad(text: str, start: int) -> int:
    """If it is never closed, it ends where the next must begin: no value starts after a `;`."""
    depth, last = 0, ""
    for token in _TOKEN.finditer(text, start):
        if token["comment"]:
            continue
        if token[0] == "[" and last == ";":
            return token.start()
        last = token[0]
        depth += (last == "[") - (last == "]")
        if not depth:
            return token.end()
    return len(text)


def is_statements(entry: Passage) -> bool:
    return _STATEMENT.match(entry.text) is not None


def name_in(entry: Passage) -> str:
    """What an entry seems to be called, though it may not parse."""
    found = _NAME.search(entry.text)
    return (found[1] or found[2].strip()) if found else ""


def read_ad(entry: Passage, config: Config) -> ClassAd:
    """Raises InputError at the line and column where the fault was written."""
    if not entry.text.startswith("["):
        message = "this stands outside the brackets of any route"
        raise InputError(Diagnostic(message, entry.place(0, 1), "look for a ']' too many"))
    try:
        return parse_ads(entry.text, "new")[0]
    except InputError as error:
        problem = error.diagnostic
    inner = problem.place or Place("")
    before = entry.text.split("\n")[: max(inner.line - 1, 0)]
    offset = sum(len(line) + 1 for line in before) + max(inner.column - 1, 0)
    place = entry.place(min(offset, len(entry.text.rstrip()) - 1), inner.length)
    raise InputError(_naming_gap(replace(problem, place=place), config))


def places_in(entry: Passage) -> dict[str, Place | None]:
    """Of an ad's attributes, by lower-case name."""
    found = re.finditer(r"[\[;]\s*(\w+)\s*=", entry.text)
    return {name[1].lower(): entry.place(name.start(1), len(name[1])) for name in found}


def _naming_gap(problem: Diagnostic, config: Config) -> Diagnostic:
    """A macro that is not set is the likelier fault than what follows the gap that it leaves."""
    place = problem.place
    found = place and re.search(r"\$\((\w+)\)\s*\Z", place.line_text[: place.column - 1])
    if not (place and found) or config.text(found[1]):
        return problem
    name = found[1]
    return Diagnostic(
        f"$({name}) is not set, which leaves a gap in the expression",
        replace(place, column=found.start() + 1, length=len(name) + 3),
        did_you_mean(name, config.defined()) or f"set {name}, or write $({name}:DEFAULT)",
    )
