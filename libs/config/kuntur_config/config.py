"""A loaded configuration: the knobs' values, typed, and where each was set."""

import math
import re
from collections.abc import Iterable, Sequence

from kuntur_classad import Expr, is_true
from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.conditions import TRUTHS
from kuntur_config.knobs import find_knob
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Macros

_UNIT_BYTES = {"bytes": 1, "KiB": 1 << 10, "MiB": 1 << 20}
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]*)?)[ \t]*(?:([KMGT])(?:i?B)?|B)", re.I | re.ASCII)
_MOST_COUNT = 2**62
_MOST_SECONDS = 1e10
"""Messages hold times up to 1e11, and some are a few times a knob."""
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")


class Config:
    """A value stays the same for the life of this object, even a random one.

    A number or boolean that is set to nothing has its default, and is 0 or false without one.
    Every accessor raises InputError, at the line that is to blame, for a value it cannot give.
    """

    def __init__(self, macros: Macros, warnings: Sequence[Diagnostic] = ()) -> None:
        self.macros = macros
        self.warnings = list(warnings)
        """What reading the files gave rise to; `check_config` includes them."""
        self.read_while_loading = frozenset(macros.used)
        """The lower-case names that conditions, includes and computed names looked up."""
        self._texts: dict[str, str] = {}

    def text(self, name: str) -> str:
        key = name.lower()
        if key not in self._texts:
            self._texts[key] = (self.macros.value(name) or "").strip(BLANKS)
        return self._texts[key]

    def raw(self, name: str) -> str | None:
        """The text before expansion, be it a default; None if there is none."""
        definition = self.macros.find(name)
        return definition.text if definition else None

    def origin(self, name: str) -> Place | None:
        """The line that last set a knob; None for a default."""
        definition = self.macros.find(name)
        return definition.place if definition else None

    def defined(self) -> Iterable[str]:
        """The names that files and the environment set, as this subsystem reads them."""
        names = {}
        for key, definition in self.macros.definitions.items():
            bare = self.macros.aliases(key)[-1]
            names[bare] = definition.name[len(key) - len(bare) :]
        return list(names.values())

    def names(self, name: str) -> list[str]:
        """A list whose items are set apart by commas or blanks."""
        return self.text(name).replace(",", " ").split()

    def integer(self, name: str) -> int:
        """At most what a message can count. A larger number is as good as no limit."""
        return max(-_MOST_COUNT, min(int(self._number(name)), _MOST_COUNT))

    def real(self, name: str) -> float:
        return float(self._number(name))

    def boolean(self, name: str) -> bool:
        text = self._text_or_default(name)
        if not text or text.lower() in TRUTHS:
            return TRUTHS.get(text.lower(), False)
        return is_true(self._evaluate(name, text, "true or false"))

    def expression(self, name: str) -> Expr | None:
        text = self.text(name)
        if text.lower() in ("yes", "no"):
            return Expr("true" if TRUTHS[text.lower()] else "false")
        if (size := _size(name, text)) is not None:
            return Expr(str(size))
        return self._parse(name, text) if text else None

    def _text_or_default(self, name: str) -> str:
        if text := self.text(name):
            return text
        knob = find_knob(name)
        return self.macros.expand(knob.default or "") if knob else ""

    def _number(self, name: str) -> int | float:
        if not (text := self._text_or_default(name)):
            return 0
        value: int | float | None = int(text) if _INTEGER.fullmatch(text) else _size(name, text)
        if value is None:
            value = self._evaluate(name, text, "a number")
        if knob := find_knob(name):
            if knob.low is not None and value < knob.low:
                raise self._refusal(name, text, f"at least {knob.low:.15g} {knob.unit}".rstrip())
            high = _MOST_SECONDS if knob.high is None and knob.unit == "seconds" else knob.high
            if high is not None and value > high:
                raise self._refusal(name, text, f"at most {high:.15g} {knob.unit}".rstrip())
        return value

    def _evaluate(self, name: str, text: str, wanted: str) -> int | float:
        if text.isascii() and re.fullmatch(r"[\w .,%]*", text):
            # For '5 minutes', what the knob takes helps more than a complaint about syntax.
            value = Expr(text).evaluate()
        else:
            value = self._parse(name, text).evaluate()
        if isinstance(value, int | float) and math.isfinite(value):
            return value
        knob = find_knob(name)
        raise self._refusal(
            name, text, f"{wanted} of {knob.unit}" if knob and knob.unit else wanted
        )

    def _parse(self, name: str, text: str) -> Expr:
        # Most commands read no expression, and need not wait for the parser to load.
        from kuntur_classad import parse_expr

        try:
            return parse_expr(text, old_syntax=True)
        except InputError as error:
            from kuntur_config.blame import blame_syntax

            raise InputError(blame_syntax(self.macros, name, error.diagnostic)) from None

    def _refusal(self, name: str, text: str, wanted: str) -> InputError:
        raw = self.raw(name) or ""
        hint = f"that is what '{raw}' expands to" if "$" in raw else ""
        message = f"{name} must be {wanted}, not '{text[:200]}'"
        return InputError(Diagnostic(message, self.origin(name), hint))


def _size(name: str, text: str) -> int | None:
    """'2 GB' in the knob's own unit, rounded up. A kilobyte is 1024 bytes however it is spelt."""
    if not (found := _SIZE.fullmatch(text)):
        return None
    knob = find_knob(name)
    if not knob or knob.unit not in _UNIT_BYTES:
        return None
    size_bytes = float(found[1]) * (1 << 10 * "BKMGT".index((found[2] or "B").upper()))
    return math.ceil(size_bytes / _UNIT_BYTES[knob.unit])
