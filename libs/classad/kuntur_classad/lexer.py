"""Text into tokens, and errors that point at the text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from .diagnostic import Diagnostic, InputError, Place
from .values import ERROR, UNDEFINED, Special, from_bytes, to_bytes

# Kind, value, start, end. The kind of an operator or bracket is its own text.
Token = tuple[str, Special | bool | int | float | str, int, int]

_COMMON = r"""
    (?P<word> [A-Za-z_]\w* )
  | (?P<number> \.?\d (?: [eE][-+]\d | [\w.] )*+ )
  | (?P<symbol> =\?= | =!= | >>> | << | >> | [<>=!]= | && | \|\| | \?\s*: | /(?!\*)
              | [-+*%<>=!~&|^?:;,.()\[\]{}] )
"""
_BLANKS = r"(?: \s+ | //[^\n]* | /\*.*?\*/ )*+"
_NEW_QUOTES = r"""
  | (?P<string> " (?: [^"\\]++ | \\. )*+ " )
  | (?P<name> ' (?: [^'\\]++ | \\. )*+ ' )
"""
# In old syntax a backslash escapes only a quote, and not the quote that ends the line.
_OLD_QUOTES = r"""
  | (?P<string> " (?: [^"\\]++ | \\"(?!\s*\Z) | \\ )*+ " )
  | (?P<name> ' (?: [^'\\]++ | \\'(?!\s*\Z) | \\ )*+ ' )
"""
_FLAGS = re.VERBOSE | re.DOTALL | re.ASCII
_REAL = r"[0-9]*\.[0-9]+(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+"

_KEYWORDS: dict[str, tuple[str, Special | bool | str]] = {
    "true": ("literal", True),
    "false": ("literal", False),
    "undefined": ("literal", UNDEFINED),
    "error": ("literal", ERROR),
    "is": ("=?=", ""),
    "isnt": ("=!=", ""),
}
RESERVED_WORDS = frozenset(_KEYWORDS)

_ESCAPE = re.compile(rb"\\([0-3][0-7]{0,2}|[4-7][0-7]?|.)", re.DOTALL)
_ESCAPED = dict(zip(b"abfnrtv", (b"\a", b"\b", b"\f", b"\n", b"\r", b"\t", b"\v"), strict=True))
_SMART_QUOTES = "\u2018\u2019\u201a\u201b\u201c\u201d\u201e\u201f\u00ab\u00bb\u2033"


class Source(NamedTuple):
    """A text, and where it starts in its file."""

    text: str
    origin: Place

    def error(self, message: str, start: int, end: int, hint: str = "") -> InputError:
        text, origin = self.text, self.origin
        line_start = text.rfind("\n", 0, start) + 1
        line_end = text.find("\n", start)
        line_text = text[line_start : len(text) if line_end < 0 else line_end].rstrip("\r")
        column = start - line_start + 1
        if line_start == 0:
            # After macro expansion the text is no longer what the file's line shows.
            shift = origin.column - 1 if origin.column else origin.line_text.rfind(line_text)
            if shift >= 0 and origin.line_text.startswith(line_text, shift) and origin.line_text:
                line_text, column = origin.line_text, column + shift
            elif origin.column and not origin.line_text:
                line_text, column = " " * shift + line_text, column + shift
        line = (origin.line or 1) + text.count("\n", 0, start)
        place = Place(origin.source, line, column, max(1, end - start), line_text)
        return InputError(Diagnostic(message, place, hint))


@cache
def _tokens(old_syntax: bool) -> re.Pattern[str]:
    """A token with the blanks before it, or else only those."""
    quotes = _OLD_QUOTES if old_syntax else _NEW_QUOTES
    return re.compile(f"{_BLANKS} (?: {_COMMON} {quotes} | (?P<none>) )", _FLAGS)


def tokenize(source: Source, old_syntax: bool) -> Iterator[Token]:
    """Yield tokens, then "end" for ever. A number comes without its sign."""
    text = source.text
    for found in _tokens(old_syntax).finditer(text):
        kind = found.lastgroup or "none"
        start, position = found.span(kind)
        lexeme = text[start:position]
        if kind == "symbol":
            yield ("?:" if lexeme[0] == "?" and len(lexeme) > 1 else lexeme), "", start, position
        elif kind == "word":
            keyword = _KEYWORDS.get(lexeme.lower())
            yield (*keyword, start, position) if keyword else ("name", lexeme, start, position)
        elif kind == "number":
            yield "number", _number(source, start, position), start, position
        elif kind == "string" or kind == "name":
            if old_syntax:
                value = lexeme[1:-1].replace("\\" + lexeme[0], lexeme[0])
            else:
                value = _unescape(source, start, position)
            yield kind, value, start, position
        elif position < len(text):
            raise stray_character(source, position)
    position = len(text.rstrip())
    while True:
        yield "end", "", position, position


def _number(source: Source, start: int, end: int) -> int | float:
    lexeme = source.text[start:end]
    if lexeme.isdigit():
        if lexeme[0] == "0" and len(lexeme) > 1:
            hint = "drop the zero, or put the digits in double quotes to make a string"
            raise source.error("an integer cannot start with 0", start, end, hint)
        return int(lexeme[:20])  # the parser refuses what is too long for 64 bits
    if re.fullmatch(_REAL, lexeme):
        return float(lexeme)
    hint = "write numbers as 12, 1.5 or 1e6, without a unit; text goes in double quotes"
    raise source.error(f"'{lexeme[:40]}' is not a number", start, end, hint)


def _unescape(source: Source, start: int, end: int) -> str:
    body = source.text[start + 1 : end - 1]
    if "\\" not in body:
        return body

    def replace(escape: re.Match[bytes]) -> bytes:
        code = escape[1]
        if code[0] not in b"01234567":
            return _ESCAPED.get(code[0], code)
        if not int(code, 8):
            raise source.error("a string cannot hold '\\0'", start, end, "write '\\\\0' for text")
        return bytes([int(code, 8)])

    return from_bytes(_ESCAPE.sub(replace, to_bytes(body)))


def stray_character(source: Source, position: int) -> InputError:
    """The error for a character that starts no token, which often came from a word processor."""
    text = source.text
    character = text[position]
    code = f"U+{ord(character):04X}"
    if character in "\"'":
        what = "string" if character == '"' else "quoted name"
        message, hint = f"this {what} is never closed", f"end it with {character}"
        if smart := re.compile(f"[{_SMART_QUOTES}]").search(text, position):
            hint += f", not with the smart quote {smart[0]}"
    elif text.startswith("/*", position):
        message, hint = "this comment is never closed", "end it with */"
    elif character in _SMART_QUOTES:
        message, hint = f"found a smart quote, {character} ({code})", 'retype it as a plain "'
    elif character in "\u00a0\u2007\u202f":
        message, hint = f"found a non-breaking space ({code})", "retype it as a plain space"
    elif not character.isascii() or not character.isprintable():
        name = unicodedata.name(character, "unprintable character").lower()
        message, hint = f"found '{name}' ({code})", "outside strings, use plain ASCII only"
    else:
        message = f"'{character}' has no meaning in an expression"
        hint = {
            "#": "a # starts a comment only at the start of a line; after an expression, use //",
            "$": "macros are not expanded here",
        }.get(character, "text goes in double quotes")
    return source.error(message, position, position + 1, hint)
