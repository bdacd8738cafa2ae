"""The macro functions: `$INT()`, `$SUBSTR()`, `$Fnx()` and the rest."""

import math
import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from kuntur_classad import Expr, InputError, Value, parse_expr, unparse
from kuntur_config.lines import BLANKS
from kuntur_config.references import split_arguments
from kuntur_config.spelling import did_you_mean

if TYPE_CHECKING:
    from kuntur_config.macros import Expansion

_INTEGER = re.compile(r"\s*[-+]?[0-9]{1,18}\s*")
_REAL = re.compile(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?\s*")
_FORMAT = re.compile(
    r"(?P<before>(?:[^%]|%%)*)%(?P<flags>[-+ #0]*[0-9]{0,4}(?:\.[0-9]{0,4})?)(?P<long>l*)"
    r"(?P<kind>[a-zA-Z])(?P<after>(?:[^%]|%%)*)"
)


def call(expansion: "Expansion", function: str, body: str) -> str:
    if function.startswith("F"):
        return _file_parts(expansion, function[1:].lower(), _operand(expansion, body))
    return _FUNCTIONS[function](expansion, body)


def _operand(expansion: "Expansion", argument: str) -> str:
    """An argument is the name of a macro if there is one of that name, else itself."""
    value = expansion.macro(argument.strip(BLANKS))
    return argument if value is None else value


def _parse(expansion: "Expansion", text: str) -> Expr | None:
    try:
        expression = parse_expr(text, old_syntax=True)
    except InputError:
        return None
    if "(" in text or "currenttime" in text.lower():
        expansion.varies |= expression.references().volatile
    return expression


def _evaluate(expansion: "Expansion", text: str) -> Value | None:
    expression = _parse(expansion, text)
    return None if expression is None else expansion.evaluate(expression)


def _number(expansion: "Expansion", function: str, argument: str) -> int | float:
    text = _operand(expansion, argument)
    if _INTEGER.fullmatch(text):
        return int(text)
    value = float(text) if _REAL.fullmatch(text) else _evaluate(expansion, text)
    if isinstance(value, int | float) and math.isfinite(value):
        return value
    shown = f"'{text}'" if text == argument else f"{argument.strip()} is '{text}', which"
    known = (definition.name for definition in expansion.macros.definitions.values())
    raise expansion.refusal(
        f"${function}() needs a number, but {shown} does not evaluate to one",
        did_you_mean(argument.strip(), known),
    )


def _with_format(body: str) -> tuple[str, str | None]:
    operand, *rest = split_arguments(body)
    return operand, ",".join(rest) if rest else None


def _printf(expansion: "Expansion", form: str, kinds: str, value: int | float | str) -> str:
    found = _FORMAT.fullmatch(form)
    if not found or found["kind"] not in kinds:
        choices = ", ".join(f"%{kind}" for kind in kinds)
        raise expansion.refusal(
            f"'{form}' is no format for this value",
            f"use one of {choices}, with a width of at most 9999",
        )
    if isinstance(value, int) and value < 0 and found["kind"] in "uoxX":
        value %= 1 << (64 if found["long"] else 32)
    text = f"%{found['flags']}{found['kind']}" % value
    if found["kind"] == "o":
        text = text.replace("0o", "0")
    return found["before"].replace("%%", "%") + text + found["after"].replace("%%", "%")


def _int(expansion: "Expansion", body: str) -> str:
    operand, form = _with_format(body)
    value = int(_number(expansion, "INT", operand))
    return str(value) if form is None else _printf(expansion, form, "diuoxX", value)


def _real(expansion: "Expansion", body: str) -> str:
    operand, form = _with_format(body)
    value = float(_number(expansion, "REAL", operand))
    if form is None:
        return f"{value:.16G}"
    text = _printf(expansion, form, "feEgG", value)
    return text if "." in text else f"{text}.0"


def _string(expansion: "Expansion", body: str) -> str:
    operand, form = _with_format(body)
    text = _operand(expansion, operand)
    if isinstance(value := _evaluate(expansion, text), str):
        text = value
    return text if form is None else _printf(expansion, form, "s", text)


def _eval(expansion: "Expansion", body: str) -> str:
    text = _operand(expansion, body)
    if (expression := _parse(expansion, text)) is None:
        return ""
    value = expansion.evaluate(expression, in_ad=True)
    return value if isinstance(value, str) else _spell(value)


def _spell(value: Value) -> str:
    """As `unparse`, but with reals as HTCondor's `$EVAL()` writes them."""
    if isinstance(value, list):
        return "{ " + ",".join(map(_spell, value)) + " }"
    if isinstance(value, float) and value and math.isfinite(value):
        return f"{value:.15E}"
    return unparse(value)


def _substr(expansion: "Expansion", body: str) -> str:
    name, *bounds = split_arguments(body)
    if len(bounds) not in (1, 2):
        raise expansion.refusal("$SUBSTR() takes a macro's name, a start and perhaps a length")
    start, *length = (int(_number(expansion, "SUBSTR", bound)) for bound in bounds)
    rest = (expansion.macro(name.strip(BLANKS)) or "").encode("utf-8", "surrogateescape")[start:]
    return (rest[: length[0]] if length else rest).decode("utf-8", "surrogateescape")


def _choice(expansion: "Expansion", body: str) -> str:
    selector, _, rest = body.partition(",")
    index, items = int(_number(expansion, "CHOICE", selector)), _items(rest)
    if len(items) == 1:
        if (listed := expansion.macro(items[0])) is None:
            raise expansion.refusal(f"$CHOICE() finds no list named '{items[0]}'")
        items = _items(listed)
    if not 0 <= index < len(items):
        raise expansion.refusal(
            f"$CHOICE() has no item {index} in a list of {len(items)}", "items count from 0"
        )
    return items[index]


def _items(text: str) -> list[str]:
    return [item for piece in text.split(",") if (item := piece.strip(BLANKS))]


def _random_choice(expansion: "Expansion", body: str) -> str:
    import random

    items = _items(body)
    if len(items) == 1 and (listed := expansion.macro(items[0])) is not None:
        items = listed.replace(",", " ").split()
    if not items:
        raise expansion.refusal("$RANDOM_CHOICE() has nothing to choose from")
    expansion.varies = True
    return random.choice(items)


def _random_integer(expansion: "Expansion", body: str) -> str:
    import random

    numbers = [int(_number(expansion, "RANDOM_INTEGER", a)) for a in split_arguments(body)]
    if len(numbers) not in (2, 3) or numbers[0] > numbers[1] or min(numbers[2:], default=1) < 1:
        raise expansion.refusal(
            "$RANDOM_INTEGER() takes a minimum, a maximum no smaller, and perhaps a positive step"
        )
    expansion.varies = True
    return str(random.randrange(numbers[0], numbers[1] + 1, *numbers[2:]))


def _basename(expansion: "Expansion", body: str) -> str:
    operand, suffix = body.rsplit(",", 1) if "," in body else (body, "")
    name = _file_parts(expansion, "nx", _operand(expansion, operand))
    suffix = suffix.strip(BLANKS).lower()
    return name[: len(name) - len(suffix)] if name.lower().endswith(suffix) else name


def _dirname(expansion: "Expansion", body: str) -> str:
    return _file_parts(expansion, "p", _operand(expansion, body))


def _file_parts(expansion: "Expansion", letters: str, path: str) -> str:
    if len(path) > 1 and path[0] == path[-1] and path[0] in "\"'":
        path = path[1:-1]
    if "f" in letters and not path.startswith("/"):
        path = f"{expansion.macros.cwd}/{path.removeprefix('./')}"
    if "w" in letters:
        path = path.replace("/", "\\")
    elif "u" in letters:
        path = path.replace("\\", "/")
    cuts = [0, *(found.end() for found in re.finditer("/", path))]
    directory, name = path[: cuts[-1]], path[cuts[-1] :]
    dot = name.rfind(".")
    stem, extension = (name[:dot], name[dot:]) if dot > 0 else (name, "")
    if "d" in letters:
        directory = directory[cuts[max(0, len(cuts) - 1 - letters.count("d"))] :]
    elif "p" not in letters:
        directory = ""

    if "x" in letters and "n" not in letters and not directory:
        path = extension[1:] if "b" in letters else extension
    elif "x" in letters:
        path = directory + name
    elif "n" in letters:
        path = directory + stem
    elif "p" in letters or "d" in letters:
        path = directory[:-1] if "b" in letters else directory
    quote = "" if "q" not in letters else "'" if "a" in letters else '"'
    return f"{quote}{path}{quote}"


_FUNCTIONS: dict[str, Callable[["Expansion", str], str]] = {
    "INT": _int,
    "REAL": _real,
    "STRING": _string,
    "EVAL": _eval,
    "SUBSTR": _substr,
    "CHOICE": _choice,
    "RANDOM_CHOICE": _random_choice,
    "RANDOM_INTEGER": _random_integer,
    "BASENAME": _basename,
    "DIRNAME": _dirname,
}
