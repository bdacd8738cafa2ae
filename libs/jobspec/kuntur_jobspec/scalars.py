"""Sizes, whole numbers and truth values as people write them. None means: it is not one."""

import re

from kuntur_classad import Expr

KIB = 1 << 10
MIB = 1 << 20

_UNITS = {"k": KIB, "m": MIB, "g": 1 << 30, "t": 1 << 40}
_SIZE = re.compile(
    r"\+?(?=\.?[0-9])([0-9]{0,15})(?:\.([0-9]*))?\s*(?:([kmgt])(?:i?b|i)?)?", re.IGNORECASE
)
_INTEGER = re.compile(r"[-+]?[0-9]{1,18}")
_TRUTHS = {"true": True, "yes": True, "t": True, "false": False, "no": False, "f": False}


def read_size(text: str, unit: int) -> int | None:
    """`1.5 GB` as a number of `unit` bytes, rounded up. A bare number is in that unit already."""
    if not (size := _SIZE.fullmatch(text)):
        return None
    # HTCondor reads three decimals.
    thousandths = int(size[1] or 0) * 1000 + int((size[2] or "")[:3].ljust(3, "0"))
    size_bytes = thousandths * (_UNITS[size[3].lower()] if size[3] else unit) // 1000
    rounded = -(-size_bytes // unit)
    return rounded if rounded < 1 << 63 else None


def show_size(amount: float, unit: int) -> str:
    size_bytes = amount * unit
    letter, scale = max(_UNITS.items(), key=lambda u: u[1] if u[1] <= size_bytes else -u[1])
    return f"{size_bytes / scale:.2f}".rstrip("0").rstrip(".") + f" {letter.upper()}B"


def read_integer(text: str) -> int | None:
    """A whole number, or an expression such as `60 * 60` that needs no ad."""
    if _INTEGER.fullmatch(text):
        return int(text)
    value = Expr(text).evaluate()
    return int(value) if isinstance(value, int | float) and -(2**63) <= value < 2**63 else None


def read_boolean(text: str) -> bool | None:
    if (truth := _TRUTHS.get(text.lower())) is not None:
        return truth
    value = Expr(text).evaluate()
    return bool(value) if isinstance(value, int | float) else None


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] == '"' else text


def words(text: str) -> list[str]:
    """A list that is separated by commas, blanks or both."""
    return re.findall(r"[^, \t\r\n]+", text)
