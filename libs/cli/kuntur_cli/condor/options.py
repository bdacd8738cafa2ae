"""HTCondor's way with options: one dash or two, any long enough prefix, modifiers after a colon."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError
from kuntur_cli.output import say


class Option(NamedTuple):
    """`form` is as in "af|autof[ormat]:MODIFIERS EXPR...".

    Its spellings are divided by bars, and what is in brackets may be cut short. The last one names
    the option. A colon allows modifiers. Each further word stands for a value; with "..." it stands
    for all the words up to the next option.
    """

    form: str
    help: str
    lacking: bool = False

    @property
    def name(self) -> str:
        return self._spellings()[-1].replace("[", "").replace("]", "")

    def is_spelt(self, typed: str) -> bool:
        for spelling in self._spellings():
            least, _, rest = spelling.rstrip("]").partition("[")
            if typed.startswith(least) and (least + rest).startswith(typed):
                return True
        return False

    def _spellings(self) -> list[str]:
        return self.form.split()[0].partition(":")[0].split("|")


def lacking(form: str, instead: str) -> Option:
    """An option of HTCondor's that is refused, with what to do instead."""
    return Option(form, instead, lacking=True)


class Given(NamedTuple):
    name: str
    """The option's, or the empty string for a word that is no option."""
    values: tuple[str, ...]
    modifiers: str = ""


class Line(tuple[Given, ...]):
    """A command line, in its order."""

    def has(self, *names: str) -> bool:
        return any(given.name in names for given in self)

    def values(self, name: str) -> list[str]:
        return [value for given in self if given.name == name for value in given.values]

    def value(self, name: str) -> str | None:
        """The last, if the option is repeated."""
        return next(reversed(self.values(name)), None)

    def whole(self, name: str) -> int | None:
        text = self.value(name)
        if text is not None and not (text.isascii() and text.isdigit() and len(text) < 19):
            raise UsageError(Diagnostic(f"-{name} needs a count, such as 20, and got '{text}'"))
        return None if text is None else int(text)

    def integer(self, name: str) -> int | None:
        """With or without a sign."""
        text = self.value(name)
        if text is not None and not re.fullmatch("[-+]?[0-9]{1,9}", text):
            raise UsageError(Diagnostic(f"-{name} needs a whole number, and got '{text}'"))
        return None if text is None else int(text)

    @property
    def words(self) -> list[str]:
        return self.values("")


_HELP = Option("h[elp]:TOPIC", "print this")
_VERSION = Option("vers[ion]", "print the version")


class Syntax:
    """A command's options. Where a prefix fits several, the first has it."""

    def __init__(self, usage: str, *options: Option) -> None:
        self._usage = usage
        self._options = (*options, _HELP, _VERSION)

    def read(self, argv: list[str]) -> Line:
        """Answers -help and -version itself, and exits."""
        return Line(self._given(argv[::-1]))

    def error(self, message: str) -> UsageError:
        return UsageError(Diagnostic(message, hint=f"see '{self._usage.split()[0]} -help'"))

    def _given(self, left: list[str]) -> Iterator[Given]:
        while left:
            word = left.pop()
            if not _is_option(word):
                yield Given("", (word,))
                continue
            typed, colon, modifiers = word.removeprefix("-").removeprefix("-").partition(":")
            option = self._find(typed, word)
            if colon and ":" not in option.form:
                raise self.error(f"-{option.name} takes nothing after a colon, as in '{word}'")
            yield Given(option.name, self._values(option, left), modifiers)

    def _find(self, typed: str, word: str) -> Option:
        option = next((option for option in self._options if option.is_spelt(typed)), None)
        if option is None:
            raise self.error(f"unrecognized argument {word}")
        if option.lacking:
            message = f"Kuntur's {self._usage.split()[0]} lacks -{option.name}"
            raise UsageError(Diagnostic(message, hint=option.help))
        if option is _HELP:
            say(self._help())
            raise SystemExit(0)
        if option is _VERSION:
            from kuntur_cli.condor.version import condor_version

            raise SystemExit(condor_version([]))
        return option

    def _values(self, option: Option, left: list[str]) -> tuple[str, ...]:
        wanted = option.form.split()[1:]
        values = []
        for placeholder in wanted:
            is_many = placeholder.endswith("...")
            if not left or (is_many and _is_option(left[-1])):
                raise self.error(f"-{option.name} needs {' '.join(wanted)}")
            values.append(left.pop())
            while is_many and left and not _is_option(left[-1]):
                values.append(left.pop())
        return tuple(values)

    def _help(self) -> str:
        offered = [option for option in self._options if not option.lacking]
        forms = ["-" + option.form.replace("|", ", -") for option in offered]
        width = max(map(len, forms))
        rows = [f"  {form:<{width}}  {it.help}" for form, it in zip(forms, offered, strict=True)]
        return "\n".join([f"Usage: {self._usage}", "", *rows])


def _is_option(word: str) -> bool:
    return word.startswith("-") and word != "-"
