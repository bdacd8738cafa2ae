"""Finds what a person probably meant to type."""

import re
import unicodedata
from collections.abc import Iterable

from kuntur_classad import Place

_LATE_COMMENT = re.compile(r"""[^"'#]*\s#""")


def near_miss(word: str, known: Iterable[str]) -> str | None:
    """The known name that is a slip of the fingers away from `word`, if there is one.

    Case and underscores count for nothing. A slip is a letter added, dropped or changed, or two
    neighbours swapped; a name of 12 letters or more may have two. Names that differ only in their
    digits are siblings, not slips. A known word is no miss.
    """
    typed = _letters(word)
    best, fewest = None, 3 if len(typed) >= 12 else 2 if len(typed) >= 3 else 1
    for name in known:
        if name.lower() == word.lower():
            return None
        meant = _letters(name)
        if abs(len(meant) - len(typed)) >= fewest or len(set(typed) ^ set(meant)) >= 2 * fewest:
            continue
        if typed != meant and _without_digits(typed) == _without_digits(meant):
            continue
        if (slips := _slips(typed, meant)) < fewest:
            best, fewest = name, slips
    return best


def comment_hint(place: Place | None) -> str:
    """A hint for a diagnostic, empty unless its line seems to end in a comment."""
    if place and _LATE_COMMENT.match(place.line_text):
        return "a # starts a comment only at the start of a line"
    return ""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A hint for a diagnostic, empty when nothing is near."""
    meant = near_miss(word, known)
    return f"did you mean '{meant}'?" if meant else ""


def name_character(character: str) -> str:
    """Words for a character that may be invisible or look like another."""
    if character.isascii() and character.isprintable():
        return "a space" if character == " " else f"'{character}'"
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _letters(name: str) -> str:
    return name.lower().replace("_", "")


def _without_digits(name: str) -> str:
    return "".join(c for c in name if not c.isdigit())


def _slips(a: str, b: str) -> int:
    """Edit distance, where swapping two neighbours is one edit."""
    older: list[int] = []
    above = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        row = [i]
        for j, y in enumerate(b, 1):
            cost = min(above[j] + 1, row[-1] + 1, above[j - 1] + (x != y))
            if i > 1 and j > 1 and x == b[j - 2] and y == a[i - 2]:
                cost = min(cost, older[j - 2] + 1)
            row.append(cost)
        older, above = above, row
    return above[-1]
