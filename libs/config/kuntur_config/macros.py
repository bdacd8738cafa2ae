"""A table of macros and their expansion, shared by config, submit files and transforms."""

import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_classad.limits import Turn
from kuntur_config.lines import Passage
from kuntur_config.references import MAX_DEPTH, NAME, Parts, Reference, escape, parse, walk

if TYPE_CHECKING:
    from kuntur_classad import ClassAd, Expr, Value

MAX_STEPS = 100_000
MAX_CHARS = 64 << 20
_CHARS_PER_STEP = 4096
_FULL_PATH = re.compile(r"\$F[a-zA-Z]*[fF]")
_PARSED_CHARS_PER_STEP = 8
_EVALUATION_STEPS_PER_STEP = 20


@dataclass(frozen=True, slots=True)
class Definition:
    name: str
    text: str
    """Not expanded, except that references to the macro itself hold its earlier text."""
    place: Place | None = None
    """Of the name, in the line that set it."""


@dataclass(frozen=True, slots=True)
class Assignment:
    """One line that set a macro, as it was written."""

    name: str
    value: Passage
    place: Place | None
    extends: bool
    """Whether it builds on text that the macro had before."""


class Macros:
    """Macros by name, in any letter case. A value is expanded when it is asked for.

    A name is looked up in `live`; among the definitions, under each of `prefixes` and then bare;
    in `defaults`, which is called with the lower-case name; and, as `MY.Attr`, in `ad`.
    """

    def __init__(
        self,
        *,
        environ: Mapping[str, str],
        cwd: Path,
        defaults: Callable[[str], str | None] | None = None,
        prefixes: Sequence[str] = (),
        ad: "ClassAd | None" = None,
    ) -> None:
        self.environ = environ
        self.cwd = cwd
        self.ad = ad
        self.definitions: dict[str, Definition] = {}
        """By lower-case name, in the order of first definition."""
        self.assignments: list[Assignment] = []
        self.live: dict[str, str] = {}
        """Values that the caller changes from job to job, by lower-case name."""
        self.used: set[str] = set()
        """The lower-case names that have been looked up."""
        self.evaluated: list[Expr] = []
        """What `if` and `$EVAL()` have evaluated in `ad`."""
        self.reads_cwd = False
        """Whether any definition has asked for a full path, as `$Ff()` does."""
        self._defaults = defaults
        self._prefixes = tuple(f"{prefix.lower()}." for prefix in prefixes)

    def copy(self) -> "Macros":
        """The table as it stands now. The copy shares `used`, and nothing else that changes."""
        other = Macros(environ=self.environ, cwd=self.cwd, defaults=self._defaults, ad=self.ad)
        other.definitions = dict(self.definitions)
        other.assignments = list(self.assignments)
        other.live = dict(self.live)
        other.used, other.reads_cwd = self.used, self.reads_cwd
        other._prefixes = self._prefixes
        return other

    def replayed(self, prefixes: Sequence[str]) -> "Macros":
        """The same assignments, as a reader with other prefixes takes them."""
        other = Macros(
            environ=self.environ, cwd=self.cwd, defaults=self._defaults, prefixes=prefixes
        )
        for assignment in self.assignments:
            other.define(assignment.name, assignment.value, assignment.place)
        return other

    def define(self, name: str, value: str | Passage, place: Place | None = None) -> None:
        """Set a macro. Its references to itself are replaced now, all others when it is used."""
        written = Passage.at(value, place) if isinstance(value, str) else value
        text = written.text
        extends = False
        if "$" in text:
            text = Expansion(self, place).without_self(name.lower(), text)
            self.reads_cwd |= _FULL_PATH.search(written.text) is not None
            earlier = map(self.find, self.aliases(name.lower()))
            extends = text != written.text and any(found and found.text for found in earlier)
        self.definitions[name.lower()] = Definition(name, text, place)
        self.assignments.append(Assignment(name, written, place, extends))

    def find(self, name: str) -> Definition | None:
        """What `$(name)` stands for. This does not count as a use."""
        key = name.lower()
        if key in self.live:
            return Definition(name, self.live[key])
        for prefix in self._prefixes:
            if found := self.definitions.get(prefix + key):
                return found
        if found := self.definitions.get(key):
            return found
        if self._defaults and (text := self._defaults(key)) is not None:
            return Definition(name, text)
        if self.ad is not None and key.startswith("my.") and name[3:] in self.ad:
            from kuntur_classad import unparse

            stored = self.ad[name[3:]]
            return Definition(name, escape(stored if isinstance(stored, str) else unparse(stored)))
        return None

    def value(self, name: str) -> str | None:
        """A macro's expanded text, or None if it was never set."""
        return Expansion(self, None).macro(name)

    def expand(self, text: str, place: Place | None = None) -> str:
        return Expansion(self, place).text(text) if "$" in text else text

    def evaluate(self, expression: "Expr") -> "Value":
        if self.ad is not None:
            self.evaluated.append(expression)
        return expression.evaluate(self.ad)

    def dependencies(self, text: str, place: Place | None = None) -> set[str]:
        """The lower-case names that expanding `text` looks up, at any depth, set or not."""
        expansion = Expansion(self, place)
        expansion.text(text)
        return expansion.names

    def expand_each(
        self, text: str, place: Place | None, live: Mapping[str, Sequence[str]], jobs: int
    ) -> str | Iterator[str]:
        """The text expanded for each job, with its own value of each name in `live`.

        It is a single text unless it depends on those, the clock or chance. What is the same for
        every job is expanded only once.
        """
        self.live.update((key, values[0]) for key, values in live.items())
        expansion = Expansion(self, place)
        whole = expansion.text(text)
        if not expansion.varies:
            return whole
        parts = tuple(self._fold(parse(text), place))
        keys = [part.key or "" for part in parts if isinstance(part, Reference)]

        def expand(job: int) -> str:
            self.live.update((key, values[job]) for key, values in live.items())
            return Expansion(self, place).parts(parts)

        is_plain = live.keys() >= set(keys) and all(ref.default is None for ref in walk(parts))
        if not (keys and is_plain):
            return map(expand, range(jobs))
        pattern = "".join(p.replace("%", "%%") if isinstance(p, str) else "%s" for p in parts)
        dollars = pattern.count("$")
        filled = map(pattern.__mod__, zip(*(live[key] for key in keys), strict=True))
        # A live value may hold references of its own.
        return (it if it.count("$") == dollars else expand(job) for job, it in enumerate(filled))

    def aliases(self, key: str) -> tuple[str, ...]:
        """The names under which a definition of `key` is found here."""
        return (key, *(key.removeprefix(p) for p in self._prefixes if key.startswith(p)))

    def _fold(self, parts: Parts, place: Place | None) -> Iterator[str | Reference]:
        """Replace by its value each part that reads nothing that varies."""
        for part in parts:
            trial = Expansion(self, place)
            value = trial.parts((part,))
            if isinstance(part, str) or not trial.varies:
                yield value
            elif part.key and part.key not in self.live and (found := self.find(part.key)):
                yield from self._fold(parse(found.text), place) if found.text else (part,)
            else:
                yield part


class Expansion:
    """One expansion: its budget, the macros it is inside of, and what it has read."""

    __slots__ = ("_depth", "_inside", "_place", "_steps", "macros", "names", "varies")

    def __init__(self, macros: Macros, place: Place | None) -> None:
        self.macros = macros
        self.names: set[str] = set()
        self.varies = False
        self._place = place
        self._inside: list[Definition] = []
        self._steps = self._depth = 0

    def refusal(self, message: str, hint: str = "") -> InputError:
        """An error at the innermost line that is being expanded."""
        place = next((d.place for d in reversed(self._inside) if d.place), self._place)
        return InputError(Diagnostic(message, place, hint))

    def text(self, text: str) -> str:
        return self.parts(self._parse(text)) if "$" in text else text

    def macro(self, name: str) -> str | None:
        found = self._find(name)
        if found is None or "$" not in found.text:
            return found.text if found else None
        for index, outer in enumerate(self._inside):
            if outer == found:
                loop = " -> ".join(d.name for d in (*self._inside[index:], found))
                raise self.refusal(f"macros refer to each other in a loop: {loop}")
        self._inside.append(found)
        value = self.parts(self._parse(found.text))
        self._inside.pop()
        return value

    def parts(self, parts: Parts) -> str:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise self.refusal(f"macros are nested more than {MAX_DEPTH} deep")
        pieces = []
        size = 0
        for part in parts:
            piece = part if isinstance(part, str) else self._reference(part)
            size += len(piece)
            self._spend(size)
            pieces.append(piece)
        self._depth -= 1
        self._steps += size // _CHARS_PER_STEP
        return "".join(pieces)

    def evaluate(self, expression: "Expr", *, in_ad: bool = False) -> "Value":
        """Each evaluation has its own limit, and all of them count against the expansion's."""
        with Turn(sys.maxsize) as turn:
            value = self.macros.evaluate(expression) if in_ad else expression.evaluate()
        self._steps += len(expression.text) // _PARSED_CHARS_PER_STEP
        self._steps += turn.spent // _EVALUATION_STEPS_PER_STEP
        self._spend(0)
        return value

    def without_self(self, key: str, text: str) -> str:
        """`text`, with the macro's present text in place of each reference to it."""
        own = self.macros.aliases(key)
        pieces = []
        position = size = 0
        for reference in walk(self._parse(text)):
            name = reference.name[0] if len(reference.name) == 1 else None
            if reference.start < position or not isinstance(name, str) or name.lower() not in own:
                continue
            if not reference.function:
                found = self._find(name)
                default = text[reference.start : reference.end - 1].partition(":")[2]
                earlier = (found and found.text) or self.without_self(key, default)
            elif reference.function != "ENV":
                earlier = escape(self._reference(reference))
            else:
                continue
            size += len(earlier)
            self._spend(size)
            pieces += [text[position : reference.start], earlier]
            position = reference.end
        return "".join([*pieces, text[position:]])

    def _reference(self, reference: Reference) -> str:
        if reference.key == "dollar":
            return "$"
        name = reference.key or self.parts(reference.name)
        default = reference.default
        if reference.function == "ENV":
            if (value := self.macros.environ.get(name)) is not None:
                return self.text(value)
            return "UNDEFINED" if default is None else self.parts(default)
        if reference.function:
            from kuntur_config.functions import call

            return call(self, reference.function, name)
        if not reference.key and not NAME.fullmatch(name):
            return f"$({name})" if default is None else f"$({name}:{self.parts(default)})"
        if default is not None and not ((found := self._find(name)) and found.text):
            return self.parts(default)
        return self.macro(name) or ""

    def _find(self, name: str) -> Definition | None:
        key = name.lower()
        self.names.add(key)
        self.macros.used.add(key)
        self.varies |= key in self.macros.live
        return self.macros.find(name)

    def _parse(self, text: str) -> Parts:
        if len(text) > _CHARS_PER_STEP:
            # Paid in advance: a macro that doubles itself may hold millions of references.
            self._steps += (text.count("$") + text.count("(") + text.count(")")) // 10
            self._spend(0)
        try:
            return parse(text)
        except InputError as error:
            raise self.refusal(error.diagnostic.message) from None

    def _spend(self, size: int) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS or size > MAX_CHARS:
            limit = f"{MAX_CHARS >> 20} MiB" if size > MAX_CHARS else f"{MAX_STEPS:,} steps"
            del self._inside[1:]
            raise self.refusal(
                f"expanding this takes more than the limit of {limit}",
                "look for macros that repeat each other many times over",
            )
