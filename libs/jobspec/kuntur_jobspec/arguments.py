"""Argument lists and environments: HTCondor's two quoting syntaxes, in files and in ads.

The old syntax (attributes Args and Env) has no way to group words. The new one (Arguments and
Environment) groups them with single quotes; a submit file selects it by putting the whole value in
double quotes. Malformed text raises ValueError, in words fit for the person who wrote it.
"""

import re
from collections.abc import Iterable, Mapping

from kuntur_classad import ClassAd

# Only these separate words: str.split() would also cut at a non-breaking space in a file name.
# Of all the blanks, only the space counts as printable.
_OLD_WORD = re.compile(r"[^ \t\r\n]+")
_NEW_WORD = re.compile(r"(?:[^ \t\r\n']++|'(?:[^']++|'')*+')++|(')")
_SINGLE_QUOTED = re.compile(r"'((?:[^']++|'')*+)'")
_DOUBLE_QUOTED = re.compile(r'"((?:[^"]++|"")*+)"[ \t\r\n]*')
_NEEDS_QUOTES = re.compile(r"[ \t\r\n']+")
_BARE_DOUBLE_QUOTE = re.compile(r'(?<!\\)"')
_ENV_DELIMITERS = "!#$%&*+,-/:;<>?@^`|~\x1f"


def job_argv(ad: ClassAd) -> list[str]:
    """The job's arguments, without the program."""
    if isinstance(arguments := ad.evaluate("Arguments"), str):
        return split_new(arguments)
    return split_old(ad.string("Args"))


def job_environment(ad: ClassAd) -> dict[str, str]:
    if isinstance(environment := ad.evaluate("Environment"), str):
        return _variables(split_new(environment))
    return _old_environment(ad.string("Env"), ad.string("EnvDelim") or ";")


def quote_arguments(argv: Iterable[str]) -> str:
    """The value of Arguments that stands for exactly these words."""
    return " ".join(_NEEDS_QUOTES.sub(_quoted, word) if word else "''" for word in argv)


def quote_environment(variables: Mapping[str, str]) -> str:
    return quote_arguments(f"{name}={value}" for name, value in variables.items())


def split_old(text: str) -> list[str]:
    return text.split() if text.isprintable() else _OLD_WORD.findall(text)


def split_new(text: str) -> list[str]:
    if "'" not in text:
        return split_old(text)
    words = []
    for word in _NEW_WORD.finditer(text):
        if word[1]:
            raise ValueError("a single quote is never closed; inside quotes, write '' for one")
        words.append(_SINGLE_QUOTED.sub(lambda quoted: quoted[1].replace("''", "'"), word[0]))
    return words


def arguments_attribute(written: str) -> tuple[str, str]:
    """The attribute, by name and value, for what follows `arguments =` in a submit file."""
    if written.startswith('"'):
        words = split_new(_inside_double_quotes(written))
        return "Arguments", quote_arguments(words) if "'" in written else " ".join(words)
    if '"' in written:
        if _BARE_DOUBLE_QUOTE.search(written):
            raise ValueError(
                "a double quote stands among the words; to group words, put the whole value in "
                "double quotes and the group in single ones: \"-m 'two words'\""
            )
        written = written.replace('\\"', '"')
    return "Args", " ".join(split_old(written))


def read_environment(written: str) -> dict[str, str]:
    """The variables in what follows `environment =` in a submit file."""
    if written.startswith('"'):
        return _variables(split_new(_inside_double_quotes(written)))
    return _old_environment(written, ";")


def _quoted(run: re.Match[str]) -> str:
    return "'" + run[0].replace("'", "''") + "'"


def _inside_double_quotes(written: str) -> str:
    quoted = _DOUBLE_QUOTED.match(written)
    if not quoted:
        raise ValueError("the opening double quote is never closed")
    if quoted.end() < len(written):
        raise ValueError(
            "text follows the closing double quote; put the whole value in one pair of double "
            'quotes, group words with single ones, and write "" for a literal double quote'
        )
    return quoted[1].replace('""', '"')


def _old_environment(text: str, delimiter: str) -> dict[str, str]:
    if text and text[0] in _ENV_DELIMITERS and not text.startswith("$$"):
        delimiter = text[0]
    entries = (entry.lstrip(" \t\r") for entry in text.replace("\n", delimiter).split(delimiter))
    return _variables(filter(None, entries))


def _variables(entries: Iterable[str]) -> dict[str, str]:
    variables = {}
    for entry in entries:
        name, equals, value = entry.partition("=")
        if not (name and equals):
            raise ValueError(f"{entry!r} is not of the form NAME=value")
        variables[name] = value
    return variables
