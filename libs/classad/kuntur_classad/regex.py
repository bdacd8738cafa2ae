"""Perl-compatible regular expressions, with limits on the work that a match may take.

The engine is PCRE2 on bytes, as in HTCondor. It is imported with the first pattern.
"""

import re
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from .values import from_bytes, to_bytes

MATCH_LIMIT = 1_000_000
SEARCH_LIMIT_S = 1.0

_HEAP_LIMIT_KIB = 65_536
_LONGEST_PATTERN = 65_536
_SHORT_SUBJECT = 128
_SHORT_PATTERN = 1024
_QUICK_MATCH_LIMIT = 1000
"""With a short pattern and subject, a search within this is over too soon to need a clock."""
_LEADING_SETTINGS = rb"(?:\(\*(?!ACCEPT|COMMIT|F\)|FAIL|PRUNE|SKIP|THEN)[A-Z_0-9]+(?:=\d+)?\))*"

_ESCAPE = rb"(?s)\\(?:Q.*?(?:\\E|\Z)|x\{0*([0-9a-fA-F]{1,2})\}|x([0-9a-fA-F]{1,2})|.)"

_search = threading.local()


class RegexError(ValueError):
    """A pattern is not valid, or a search passed its limit."""


@dataclass(frozen=True, slots=True)
class Match:
    groups: tuple[str, ...]
    """The whole match, then each group up to the last that took part; "" if it did not."""
    start: int
    end: int
    """Both in bytes."""

    def expand(self, template: str) -> str:
        r"""The template with `\0` to `\9` replaced by the groups."""
        groups = self.groups + ("",) * 10
        return re.sub(r"\\([0-9])", lambda digit: groups[int(digit[1])], template)


class Regex:
    def __init__(self, pattern: str, options: str) -> None:
        self.pattern = pattern
        self._options = options
        self._quick = self._compile(_QUICK_MATCH_LIMIT)
        self._watched: Any = None

    def search(self, subject: str, limit_s: float = SEARCH_LIMIT_S) -> Match | None:
        """The first match. Raises RegexError at the limit."""
        return next(self.matches(subject, limit_s), None)

    def matches(self, subject: str, limit_s: float = SEARCH_LIMIT_S) -> Iterator[Match]:
        import pcre2  # type: ignore[import-untyped]

        data, given = to_bytes(subject), 0
        if len(data) <= _SHORT_SUBJECT and len(self.pattern) <= _SHORT_PATTERN:
            try:
                for found in self._quick.finditer(data):
                    yield _match(found)
                    given += 1
            except pcre2.LibraryError:
                pass
            else:
                return
        # PCRE2 counts afresh at each starting point, so its own limit is not enough.
        self._watched = self._watched or self._compile(MATCH_LIMIT, b"(?C1)", _check_clock)
        _search.deadline = time.thread_time() + limit_s
        try:
            yield from map(_match, islice(self._watched.finditer(data), given, None))
        except pcre2.LibraryError as error:
            limits = f"{MATCH_LIMIT:,} backtracking steps and {_HEAP_LIMIT_KIB >> 10} MiB"
            raise RegexError(
                f"matching took too much work ({error}); the limits are {limits}"
            ) from None

    def _compile(self, match_limit: int, prefix: bytes = b"", callout: object = None) -> Any:
        import pcre2

        pattern = re.sub(_ESCAPE, _two_digit_hex, to_bytes(self.pattern))
        settings = re.match(_LEADING_SETTINGS, pattern)
        start = settings.end() if settings else 0
        limits = b"(*LIMIT_MATCH=%d)(*LIMIT_HEAP=%d)" % (match_limit, _HEAP_LIMIT_KIB)
        flags = pcre2.ASCII
        for option in self._options:
            flags |= getattr(pcre2, option.upper())
        try:
            source = pattern[:start] + limits + prefix + pattern[start:]
            return pcre2.compile(source, flags, jit=False, callout=callout)
        except pcre2.LibraryError as error:
            reason = str(error).rpartition("; ")[2]
            raise RegexError(f"this is not a regular expression: {reason}") from None


def _match(found: Any) -> Match:
    groups = [found[0], *found.groups()]
    while groups[-1] is None:
        groups.pop()
    return Match(tuple([from_bytes(group or b"") for group in groups]), *found.span())


def _check_clock(_: object) -> int:
    if time.thread_time() > _search.deadline:
        raise RegexError(f"matching took too much work (over {SEARCH_LIMIT_S:g} s)")
    return 0


def _two_digit_hex(escape: re.Match[bytes]) -> bytes:
    r"""The binding knows `\x0A`, but not Perl's other spellings of it, `\xA` and `\x{A}`."""
    digits = escape[1] or escape[2]
    return b"\\x" + digits.zfill(2) if digits else escape[0]


def compile_regex(pattern: str, options: str = "") -> Regex:
    """Of `options`, the letters i, m, s and x mean what they do in Perl. Raises RegexError."""
    if len(pattern) > _LONGEST_PATTERN:
        raise RegexError(f"a regular expression has at most {_LONGEST_PATTERN} characters")
    return _cached(pattern, "".join([letter for letter in "imsx" if letter in options]))


_cached = lru_cache(maxsize=512)(Regex)
