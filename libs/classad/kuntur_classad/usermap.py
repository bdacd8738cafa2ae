"""The map files that userMap() reads.

Each line is `method key result`. The key is a word, a "quoted string" or a /regex/, and the
first line that matches gives the result.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .diagnostic import Place
from .lexer import Source
from .regex import Regex, RegexError, compile_regex
from .values import fold_case

_QUOTED = r'"(?:\\.|[^"\\])*+"'
_WORD = rf'{_QUOTED}|[^\s"]\S*+'
_LINE = rf'\s*+({_WORD})\s++({_QUOTED}|/(?:\\.|[^/\\])*+/[iU]*+|[^\s"/]\S*+)\s++({_WORD})'


@dataclass(frozen=True, slots=True)
class UserMap:
    """For each method, its rules in order. A run of plain keys is one dict."""

    rules: dict[str, list[dict[str, str] | tuple[Regex, str]]] = field(default_factory=dict)

    def lookup(self, key: str, method: str = "*") -> str | None:
        for rule in self.rules.get(fold_case(method), ()):
            if isinstance(rule, dict):
                if key in rule:
                    return rule[key]
                continue
            try:
                if match := rule[0].search(key):
                    return match.expand(rule[1])
            except RegexError:
                continue
        return None


_installed: dict[str, UserMap] = {}


def parse_map(text: str, *, source: str = "<map>") -> UserMap:
    """Raises InputError at the first line that is not a rule, a comment or blank."""
    parsed = UserMap()
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            _add_rule(parsed, Source(line.rstrip(), Place(source, number)))
    return parsed


def _add_rule(parsed: UserMap, line: Source) -> None:
    found = re.match(_LINE, line.text)
    if found is None:
        hint = "for example: * alice physics,chemistry"
        raise line.error("expected a method, a key and a result", 0, len(line.text), hint)
    method, key, result = map(_unquote, found.groups())
    rules = parsed.rules.setdefault(fold_case(method), [])
    if found[2].startswith("/"):
        pattern, _, options = key[1:].rpartition("/")
        try:
            rules.append((compile_regex("(?U)" * ("U" in options) + pattern, options), result))
        except RegexError as error:
            raise line.error(str(error), *found.span(2)) from None
    elif rules and isinstance(rules[-1], dict):
        rules[-1].setdefault(key, result)
    else:
        rules.append({key: result})


def _unquote(word: str) -> str:
    return word[1:-1].replace('\\"', '"') if word.startswith('"') else word


def install_maps(maps: Mapping[str, UserMap]) -> None:
    """Make these the maps that userMap() sees in this process, in place of any before."""
    global _installed
    _installed = {fold_case(name): user_map for name, user_map in maps.items()}


def map_user(name: str, user: str) -> str | None:
    """`name` is a map's name, or `map.method` for the lines of a method other than `*`."""
    name, _, method = name.partition(".")
    user_map = _installed.get(fold_case(name))
    return None if user_map is None else user_map.lookup(user, method or "*")
