"""`if`, `elif`, `else` and `endif`: which lines of a file count."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.lines import BLANKS, Passage
from kuntur_config.macros import Macros
from kuntur_config.references import NAME

# The release of HTCondor whose language this is, as `if version >= 24.0` sees it.
LANGUAGE_VERSION = (25, 7, 2)

TRUTHS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}
_KEYWORD = re.compile(r"(if|elif|else|endif)(?:[ \t]+|$)", re.IGNORECASE | re.ASCII)
_NUMBER = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?")
_VERSION = re.compile(r"version\s*([<>=!]=?)\s*v?([0-9]{1,9}(?:\.[0-9]{1,9}){1,2})")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@dataclass(slots=True)
class _If:
    place: Place | None
    active: bool
    decided: bool
    in_else: bool = False


class Conditions:
    """The open `if` statements of one file."""

    def __init__(
        self,
        macros: Macros,
        has_template: Callable[[str], bool],
        warnings: list[Diagnostic],
        every_branch: bool = False,
    ) -> None:
        self._every_branch = every_branch
        self._macros = macros
        self._has_template = has_template
        self._warnings = warnings
        self._open: list[_If] = []

    def skips(self, line: Passage) -> bool:
        """Take in a line. True if it belongs to an `if` statement or to a branch not taken."""
        active = not self._open or self._open[-1].active
        if not (found := _KEYWORD.match(line.text)):
            return not active and not self._every_branch
        keyword, rest = found[1].lower(), line.after(found.end())
        place = line.place(0, found.end(1))
        if keyword == "if":
            taken = active and self._holds(rest)
            self._open.append(_If(place, taken, decided=taken or not active))
            return True
        if not self._open:
            raise InputError(Diagnostic(f"this '{keyword}' has no 'if' before it", place))
        if keyword == "endif":
            self._open.pop()
            return True
        current = self._open[-1]
        if current.in_else:
            raise InputError(Diagnostic(f"this '{keyword}' comes after the 'else'", place))
        current.in_else = keyword == "else"
        current.active = not current.decided and (current.in_else or self._holds(rest))
        current.decided |= current.active
        if current.in_else and rest.text and rest.text[0] != "#":
            hint = "to test another condition, write 'elif'"
            message = "what follows 'else' is ignored"
            self._warnings.append(Diagnostic(message, rest.place(), hint, "warning"))
        return True

    def close(self) -> None:
        if self._open:
            hint = "end it with 'endif' in the same file"
            raise InputError(Diagnostic("this 'if' is never closed", self._open[-1].place, hint))

    def _holds(self, condition: Passage) -> bool:
        if self._every_branch:
            return True
        text = self._macros.expand(condition.text, condition.place()).strip(BLANKS)
        negated = text.startswith("!")
        simple = text.removeprefix("!").strip(BLANKS)
        if not simple and "$" in condition.text:
            return negated
        if (truth := self._simple(simple.lower())) is not None:
            return truth != negated
        if not NAME.fullmatch(simple) and (truth := self._expression(text)) is not None:
            return truth
        hint = (
            f"write '$({simple})' to test a macro's value, or 'defined {simple}'"
            if simple.isidentifier()
            else "write true, false, a number, 'defined NAME' or 'version >= 24.0'"
        )
        raise InputError(Diagnostic(f"'{text}' is not a condition", condition.place(), hint))

    def _simple(self, text: str) -> bool | None:
        if (truth := _constant(text)) is not None:
            return truth
        if found := _VERSION.fullmatch(text):
            wanted = tuple(map(int, found[2].split(".")))
            return bool(_COMPARISONS[found[1]](LANGUAGE_VERSION[: len(wanted)], wanted))
        match text.split():
            case ["defined"]:
                return False
            case ["defined", "use", template]:
                return self._has_template(template)
            case ["defined", name] if NAME.fullmatch(name) or _NUMBER.fullmatch(name):
                self._macros.used.add(name)
                definition = self._macros.find(name)
                return bool(definition.text) if definition else _constant(name) is not None
        return None

    def _expression(self, text: str) -> bool | None:
        from kuntur_classad import Expr

        value = self._macros.evaluate(Expr(text))
        return bool(value) if isinstance(value, int | float) else None


def _constant(text: str) -> bool | None:
    return float(text) != 0 if _NUMBER.fullmatch(text) else TRUTHS.get(text)
