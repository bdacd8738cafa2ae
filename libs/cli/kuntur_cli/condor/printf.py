"""The formats of -format: C's printf, with conversions for ClassAd values."""

import math
import re
import time
from collections.abc import Callable

import kuntur_classad as classad
from kuntur_classad import UNDEFINED, ClassAd, Diagnostic, Expr, Value
from kuntur_classad.values import fold_case, from_bytes, to_bytes
from kuntur_cli.arguments import UsageError

_CONVERSION = re.compile(r"%%|%([-+ #0']*)([0-9]{0,4})(\.[0-9]{0,4})?([hlLqjzt]*)(.?)", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9A-Fa-f]{1,2}|[0-7]{1,3}|.)", re.DOTALL)
_LETTERS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NAME = re.compile(r"(?!(?i:true|false|undefined|error)$)[A-Za-z_][A-Za-z0-9_]*")


class Source:
    """What a column shows: an attribute, or an expression."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.expr = None if _NAME.fullmatch(text) else classad.parse_expr(text, old_syntax=True)
        self._key = fold_case(text)

    def value(self, ad: ClassAd) -> Value:
        if self.expr is not None:
            return self.expr.evaluate(ad)
        stored = ad.lookup(self._key)
        if stored is None:
            return time.time_ns() // 10**9 if self._key == "currenttime" else UNDEFINED
        return stored.evaluate(ad) if isinstance(stored, Expr) else stored

    def raw(self, ad: ClassAd) -> str:
        return quoted(self.expr or ad.get(self.text, UNDEFINED))

    def string(self, ad: ClassAd) -> str | None:
        """An attribute that is no string is shown as it is written."""
        if isinstance(value := self.value(ad), str):
            return value
        return self.raw(ad) if self.expr is None and self.text in ad else None


def quoted(value: Value | Expr) -> str:
    return str(value) if type(value) is int else classad.unparse(value, old_syntax=True)


def plain(value: Value) -> str:
    return value if isinstance(value, str) else quoted(value)


def duration(seconds: float) -> str:
    if seconds < 0:
        return "[?????]"
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours // 24:3}+{hours % 24:02}:{minute:02}:{second:02}"


def date(seconds: float) -> str:
    if not 0 <= seconds < 2**40:
        return "    ???    "
    at = time.localtime(seconds)
    return f"{at.tm_mon:2}/{at.tm_mday:<2} {at.tm_hour:02}:{at.tm_min:02}"


def compile_format(form: str, source: Source) -> Callable[[ClassAd], str]:
    """A value that does not suit the conversion leaves out the whole format, but for its width."""
    text = _ESCAPE.sub(_unescaped, form)
    conversions = [found for found in _CONVERSION.finditer(text) if found[0] != "%%"]
    if not conversions:
        return lambda _: text
    found = conversions[0]
    flags, width, precision, size, letter = found.groups("")
    if len(conversions) > 1 or not letter or letter not in "sdiuoxXcfFeEgGvVrRTY":
        message = f"the format '{form}' needs one conversion, such as %s, %d, %.2f or %v"
        hint = "give each value its own -format, and write %% for a per cent sign"
        raise UsageError(Diagnostic(message, hint=hint))
    before, after = (
        part.replace("%%", "%") for part in (text[: found.start()], text[found.end() :])
    )
    spec = "%" + flags.replace("'", "") + width + precision

    def convert(ad: ClassAd) -> str | None:
        if letter in "svVrR":
            string = _string(letter, source, ad)
            return string and from_bytes(f"{spec}s".encode() % to_bytes(string))
        value = source.value(ad)
        return _number(spec, size, letter, value) if isinstance(value, (int, float)) else None

    def show(ad: ClassAd) -> str:
        converted = convert(ad)
        if converted is None:
            return " " * int(width or 0)
        if letter in "TY":
            return converted
        return before + (converted or " " * int(width or 0)) + after

    return show


def _string(letter: str, source: Source, ad: ClassAd) -> str | None:
    if letter == "s":
        return source.string(ad)
    if letter in "rR":
        return source.raw(ad)
    return (plain if letter == "v" else quoted)(source.value(ad))


def _number(spec: str, size: str, letter: str, value: float) -> str | None:
    if letter in "fFeEgG":
        return (spec + letter) % value
    if not math.isfinite(value):
        return None
    if letter in "TY":
        return (duration if letter == "T" else date)(value)
    if letter == "c":
        return f"{spec}s" % from_bytes(bytes([int(value) % 256]))
    whole = int(value)
    if whole < 0 and letter in "uoxX":
        whole %= 2 ** (64 if size else 32)
    return ((spec + letter) % whole).replace("0o", "0")


def _unescaped(found: re.Match[str]) -> str:
    escape = found[1]
    if escape[0] in "01234567" or len(escape) > 1:
        code = int(escape[1:], 16) if escape[0] == "x" else int(escape, 8)
        return from_bytes(bytes([code % 256]))
    return _LETTERS.get(escape, escape)
