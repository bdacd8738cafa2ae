"""Reads the statements that config, submit files and transforms have in common.

    reader = Reader(macros, Language("submit file", keywords=("queue",), attributes=True))
    for command in reader.read(text, "job.sub"):
        ...  # `macros` now holds what was set above this line

Assignments, `@=` blocks, `if`, `include`, `use`, `error` and `warning` are carried out on the way.
A line that starts with one of the language's own keywords is handed to the caller.
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.conditions import Conditions
from kuntur_config.lines import BLANKS, Lines, Passage
from kuntur_config.macros import Macros
from kuntur_config.references import NAME
from kuntur_config.spelling import did_you_mean, name_character
from kuntur_config.text import read_text

MAX_INCLUDE_DEPTH = 20
MAX_INCLUDES = 1000

_STATEMENT = re.compile(
    r"(?P<name>(?>\$\w*\([^()]*\)|[^ \t=:])*?)(?:[ \t]++(?P<words>[^=:@+]*+))?"
    r"(?P<operator>=|:|(?<=[ \t])(?:@=|\+(?:[,;*]|&&?|\|\|?)?=))[ \t]*"
)
_FIRST_WORD = re.compile(r"([^ \t]*)[ \t]*")
_INCLUDE_OPTIONS = re.compile(
    r"(?P<optional>ifexists?\s*)?(?P<command>(?:command|output)(?:\s+into\s+(?P<cache>\S+))?)?",
    re.IGNORECASE | re.ASCII,
)


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    """For messages: 'submit file'."""
    keywords: tuple[str, ...] = ()
    """The lower-case words that start the caller's own statements."""
    attributes: bool = False
    """Whether `+Attr = value` sets the macro `MY.Attr`, and `-Attr =` empties it."""
    includes: bool = True
    """Whether the text may read files and run programs."""
    templates: Callable[[str, str, Place | None], Iterator[str]] | None = None
    """The texts that `use CATEGORY : list` stands for. Raises InputError if there is none."""


@dataclass(frozen=True, slots=True)
class Command:
    """A statement for the caller, who may take the lines that belong to it from `lines`."""

    keyword: str
    rest: Passage
    """What follows the keyword, not expanded."""
    place: Place | None
    lines: Lines


class Reader:
    """With `survey`, it reads every branch of each `if`, and `error` statements do nothing."""

    def __init__(self, macros: Macros, language: Language, *, survey: bool = False) -> None:
        self.macros = macros
        self._survey = survey
        self.language = language
        self.warnings: list[Diagnostic] = []
        self._includes = 0

    def read(self, text: str, source: str, first_line: int = 1) -> Iterator[Command]:
        """Carry out a text's statements, stopping at each command. Raises InputError."""
        self._includes = 0
        return self._read(Lines(text, source, first=first_line), 0)

    def _read(self, lines: Lines, depth: int) -> Iterator[Command]:
        conditions = Conditions(self.macros, self._has_template, self.warnings, self._survey)
        while (line := lines.logical()) is not None:
            if not line.text or conditions.skips(line):
                continue
            statement = _STATEMENT.match(line.text)
            if command := self._command(line, statement, lines):
                yield command
            elif statement is None:
                self._refuse_unless_heading(line)
            elif statement["operator"] != ":":
                self._assign(line, statement, lines)
            else:
                for inner in self._directive(line, statement, lines):
                    self._count_include(line, depth)
                    yield from self._read(inner, depth + 1)
        conditions.close()

    def _command(
        self, line: Passage, statement: re.Match[str] | None, lines: Lines
    ) -> Command | None:
        first = _FIRST_WORD.match(line.text)
        if not first or first[1].lower() not in self.language.keywords:
            return None
        if statement and statement["operator"] != ":" and not statement["words"]:
            return None
        return Command(first[1].lower(), line.after(first.end()), line.place(), lines)

    def _refuse_unless_heading(self, line: Passage) -> None:
        if not self.language.keywords and line.text[0] == "[" and " " not in line.text:
            return
        word = line.text.split()[0] if line.text.split() else ""
        keywords = (*self.language.keywords, "if", "elif", "else", "endif", "include")
        hint = did_you_mean(word, keywords) or "a setting is written 'name = value'"
        if word.lower() in ("include", "use", "error", "warning"):
            hint = f"'{word}' needs a colon, as in 'include : FILE' or 'use ROLE : Execute'"
        elif line.text.startswith(("{%", "{{", "<%")):
            hint = "this looks like a placeholder that a templating tool has yet to fill in"
        elif odd := re.match(r"[\w.+ \t]*([^\x00-\x7f])", line.text, re.ASCII):
            hint = f"it holds {name_character(odd[1])}"
        message = f"this line is not a statement of a {self.language.name}"
        raise InputError(Diagnostic(message, line.place(), hint))

    def _assign(self, line: Passage, statement: re.Match[str], lines: Lines) -> None:
        place = line.place(0, statement.end("name"))
        name = self.macros.expand(statement["name"], place)
        operator, value = statement["operator"], line.after(statement.end())
        if statement["words"]:
            self._stray_words(line, statement)
        if operator == "@=":
            value = lines.block(value.text, place)
        if self.language.attributes and name.startswith(("+", "-")) and name[1:]:
            name, value = f"MY.{name[1:]}", value if name[0] == "+" else Passage("")
        if not name:
            raise InputError(Diagnostic("a name is missing before '='", place))
        if odd := NAME.sub("", name):
            message = f"the name '{name}' holds {name_character(odd[0])}"
            hint = "use letters, digits, '_' and '.'"
            if name[-1] in "+@":
                hint = f"put a space before '{name[-1]}='"
            raise InputError(Diagnostic(message, place, hint))
        if operator[0] == "+" and (earlier := self.macros.find(name)) and earlier.text:
            separator = operator[1:-1]
            glue = f" {separator} " if len(separator) == 2 else separator or " "
            value = Passage.join("", [Passage.at(f"$({name}){glue}", place), value])
        self.macros.define(name, value, place)

    def _stray_words(self, line: Passage, statement: re.Match[str]) -> None:
        name, words = statement["name"], statement["words"].rstrip(BLANKS)
        place = line.place(statement.start("words"), len(words))
        joined = "_".join([name, *words.split()])
        hint = did_you_mean(name, self.language.keywords) or f"did you mean '{joined}'?"
        if not words.isascii():
            hint = f"it holds {name_character(next(c for c in words if not c.isascii()))}"
        if self.language.keywords:
            raise InputError(Diagnostic("a name cannot hold a space", place, hint))
        message = f"'{words}' is ignored: this line sets '{name}'"
        self.warnings.append(Diagnostic(message, place, hint, "warning"))

    def _directive(self, line: Passage, statement: re.Match[str], lines: Lines) -> Iterator[Lines]:
        """Carry out `keyword words : argument`, and give the texts that stand in its place."""
        keyword = statement["name"].lower().removeprefix("@")
        words = (statement["words"] or "").rstrip(BLANKS)
        argument, place = line.text[statement.end() :], line.place()
        if keyword == "include":
            yield from self._include(words, self.macros.expand(argument, place), place)
        elif keyword == "use":
            if self.language.templates is None:
                raise InputError(Diagnostic(f"a {self.language.name} has no templates", place))
            for text in self.language.templates(self.macros.expand(words, place), argument, place):
                yield Lines(text, lines.source, pinned=place)
        elif keyword == "error":
            if not self._survey:
                raise InputError(Diagnostic(self.macros.expand(argument, place), place))
        elif keyword == "warning":
            message = self.macros.expand(argument, place)
            self.warnings.append(Diagnostic(message, place, severity="warning"))
        else:
            hint = did_you_mean(keyword, ("include", "use", "error", "warning"))
            problem = Diagnostic(
                "a setting is written with '=', not ':'", line.place(statement.start("operator"), 1)
            )
            if self.language.keywords or words:
                raise InputError(replace(problem, hint=hint))
            self.warnings.append(replace(problem, hint=hint, severity="warning"))
            self._assign(line, statement, lines)

    def _include(self, words: str, target: str, place: Place | None) -> Iterator[Lines]:
        if not self.language.includes:
            raise InputError(Diagnostic(f"a {self.language.name} cannot use 'include'", place))
        if not (options := _INCLUDE_OPTIONS.fullmatch(words)):
            hint = "write 'include [ifexist] [command [into FILE]] : ...'"
            raise InputError(Diagnostic(f"'include' has no option '{words}'", place, hint))
        target = target.strip(BLANKS)
        runs = options["command"] or target.endswith("|")
        try:
            if not runs:
                path = self.macros.cwd / target
                # `ifexist` excuses a file that is absent, not one that cannot be read.
                if not options["optional"] or (target and os.path.lexists(path)):
                    yield Lines(read_text(path), str(path))
            elif cache := options["cache"]:
                cache = self.macros.expand(cache, place)
                text = self._cached_output(target, self.macros.cwd / cache, place)
                yield Lines(text, str(self.macros.cwd / cache))
            else:
                yield Lines(self._output(target, place, self.warnings), f"output of '{target}'")
        except InputError as error:
            problem = replace(error.diagnostic, place=error.diagnostic.place or place)
            if not (options["optional"] and runs):
                raise InputError(problem) from None
            if not isinstance(error.__cause__, FileNotFoundError):
                self.warnings.append(replace(problem, severity="warning"))

    def _output(self, command: str, place: Place | None, warnings: list[Diagnostic] | None) -> str:
        from kuntur_config.programs import output_of

        command = command.removesuffix("|").rstrip(BLANKS)
        return output_of(
            command, place, cwd=self.macros.cwd, environ=self.macros.environ, warnings=warnings
        )

    def _cached_output(self, command: str, cache: Path, place: Place | None) -> str:
        if cache.exists():
            return read_text(cache)
        text = self._output(command, place, None)
        # Services start together, and none of them may see half of the file.
        draft = cache.with_name(f".{cache.name}.{os.getpid()}")
        try:
            draft.write_text(text, "utf-8", "surrogateescape")
            draft.replace(cache)
        except OSError as error:
            raise InputError(Diagnostic(f"cannot write '{cache}': {error.strerror}")) from None
        return text

    def _count_include(self, line: Passage, depth: int) -> None:
        self._includes += 1
        if depth + 1 >= MAX_INCLUDE_DEPTH or self._includes > MAX_INCLUDES:
            message = f"includes go beyond {MAX_INCLUDE_DEPTH} levels or {MAX_INCLUDES:,} files"
            raise InputError(Diagnostic(message, line.place(), "does a file include itself?"))

    def _has_template(self, name: str) -> bool:
        if self.language.templates is None:
            return False
        category, _, template = name.partition(":")
        try:
            list(self.language.templates(category, template, None))
        except InputError:
            return False
        return True
