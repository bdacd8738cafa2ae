"""Python values as the text of submit commands. A string stays what it is, unless it is `Raw`."""

import numbers
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta

from kuntur_classad import Diagnostic, InputError
from kuntur_classad.limits import MAX_INTEGER, MIN_INTEGER
from kuntur_config.references import escape
from kuntur_jobspec.arguments import quote_arguments
from kuntur_jobspec.commands import COMMAND_OF, PLAIN, Kind

_FILE_LISTS = ("transfer_input_files", "transfer_output_files")
_LISTS = (
    *("transfer_checkpoint_files", "transfer_common_input", "getenv", "concurrency_limits"),
    *("job_machine_attrs", "job_ad_information_attrs", "retry_request_memory"),
    *("retry_request_disk", "mount_under_scratch"),
)
_REASONS = ("on_exit_hold_reason", "periodic_hold_reason")
_FENCE = "\0"
"""Stands on both sides of text that is quoted only once its macros have been expanded."""


@dataclass(frozen=True, slots=True)
class Raw:
    """Text that means what it would in a submit file: macros are expanded, and syntax is read."""

    text: str


def verbatim(text: str) -> str:
    """The text in which neither `$(` nor `$$(` is special."""
    return escape(_unmatched(text))


def command_text(name: str, value: object) -> str:
    """What would follow `name =`, for a command, a macro or `MY.Attribute`."""
    command = COMMAND_OF.get(name.lower(), name.lower())
    if isinstance(value, Raw) or value is None:
        return "" if value is None else _scalar(name, value.text)
    if command.startswith("my."):
        return escape(attribute_text(name[3:], value))
    if command == "arguments":
        return _quoted(_word(name, word) for word in _arguments(name, value))
    if command in ("environment", "env"):
        pairs = _pairs(name, value)
        return _quoted(f"{_variable(key)}={_word(name, text)}" for key, text in pairs)
    if command == "transfer_output_remaps":
        sides = (map(_remapped, pair) for pair in _pairs(name, value))
        return '"' + "; ".join(map(" = ".join, sides)) + '"'
    if command in _FILE_LISTS:
        return f'"{_listed(name, value)}"'
    if command in _LISTS and _is_many(value):
        return _listed(name, value)
    if command in _REASONS:
        return verbatim(_literal(name, value))
    text = verbatim(_scalar(name, value))
    return f'"{text}"' if command in PLAIN and PLAIN[command].kind is Kind.LABEL else text


def attribute_text(name: str, value: object) -> str:
    """What would follow `+name =`, with its macros expanded."""
    if isinstance(value, Raw):
        return value.text
    if isinstance(value, str) and _is_expression(name):
        return _unmatched(value)
    return _unmatched(_literal(name, value))


def settled(text: str) -> str:
    """Finishes what `command_text` has made, after the expansion of its macros."""
    if _FENCE not in text:
        return text
    parts = text.split(_FENCE)
    parts[1::2] = (part.replace("'", "''").replace('"', '""') for part in parts[1::2])
    return "".join(parts)


def _unmatched(text: str) -> str:
    """Keeps the schedd from filling in `$$(...)` when the job is matched."""
    return text.replace("$$(", "$$(DOLLARDOLLAR)(")


def _is_expression(attribute: str) -> bool:
    """Whether it is a rule or a request, for which a string would make no sense."""
    command = COMMAND_OF.get(attribute.lower(), "")
    if command in PLAIN:
        return PLAIN[command].kind is Kind.EXPRESSION and command not in _REASONS
    return command in ("requirements", "rank") or command.startswith(("request_", "require_"))


def _scalar(name: str, value: object) -> str:
    if isinstance(value, os.PathLike):
        value = os.fsdecode(value)
    if isinstance(value, str):
        if "\0" in value:
            raise _refusal(f"{name} cannot hold a NUL character")
        return str.__str__(value)
    return str(value).lower() if isinstance(value, bool) else str(_number(name, value))


def _number(name: str, value: object) -> int | float:
    if isinstance(value, timedelta | datetime):
        return round(value.total_seconds() if isinstance(value, timedelta) else value.timestamp())
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, numbers.Real):
        return float(value)
    hint = "give a string, a path, a number, a bool, a timedelta or a datetime"
    raise _refusal(f"{name} cannot take a value of type {type(value).__name__}", hint)


def _literal(name: str, value: object) -> str:
    from kuntur_classad import Expr, unparse

    def text(value: object) -> str:
        if isinstance(value, Raw) or value is None:
            return "undefined" if value is None else value.text
        if isinstance(value, Mapping):
            return "[" + "; ".join(f"{_key(k)} = {text(v)}" for k, v in value.items()) + "]"
        if isinstance(value, Iterable) and _is_many(value):
            return "{" + ", ".join(map(text, value)) + "}"
        if isinstance(value, str | os.PathLike):
            return unparse(_scalar(name, value))
        number = value if isinstance(value, bool) else _number(name, value)
        if isinstance(number, int) and not MIN_INTEGER <= number <= MAX_INTEGER:
            raise _refusal(f"{number} is too large for {name}", "give it as a string")
        return unparse(number)

    (literal := Expr(text(value))).check()
    return unparse(literal, old_syntax=True)


def _key(name: object) -> str:
    if not (isinstance(name, str) and name.isidentifier() and name.isascii()):
        hint = "use letters, digits and '_', and start with a letter"
        raise _refusal(f"{name!r} cannot be the name of an attribute", hint)
    return name


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def _many(value: object) -> Iterable[object]:
    return value if isinstance(value, Iterable) and _is_many(value) else [value]


def _arguments(name: str, value: object) -> Iterable[object]:
    if isinstance(value, str) and len(value.split()) != 1:
        hint = "give a list with a string for each word, or Raw(...) for a submit file's syntax"
        raise _refusal(f"{name} is a string, so its words are in doubt", hint)
    return _many(value)


def _pairs(name: str, value: object) -> Iterable[tuple[object, object]]:
    if not isinstance(value, Mapping):
        raise _refusal(f"{name} must be a dict", "or Raw(...), for a submit file's syntax")
    return value.items()


def _variable(key: object) -> str:
    if not isinstance(key, str) or not key or "=" in key:
        raise _refusal(f"{key!r} cannot be the name of an environment variable")
    return _word("environment", key)


def _word(name: str, value: object) -> str:
    if isinstance(value, Raw):
        return f"'{_FENCE}{_scalar(name, value.text)}{_FENCE}'"
    return verbatim(quote_arguments([_scalar(name, value)]).replace('"', '""'))


def _quoted(words: Iterable[str]) -> str:
    return '"' + " ".join(words) + '"'


def _listed(name: str, values: object) -> str:
    def entry(value: object) -> str:
        if isinstance(value, Raw):
            return _scalar(name, value.text)
        if "," in (text := _scalar(name, value)) or text != text.strip():
            hint = "give a list; a name can neither hold a comma nor start or end with a blank"
            raise _refusal(f"{name} cannot list {text!r}", hint)
        return verbatim(text)

    return ", ".join(map(entry, _many(values)))


def _remapped(side: object) -> str:
    if isinstance(side, Raw):
        return _scalar("transfer_output_remaps", side.text)
    return verbatim(re.sub(r"[;=\\]", r"\\\g<0>", _scalar("transfer_output_remaps", side)))


def _refusal(message: str, hint: str = "") -> InputError:
    return InputError(Diagnostic(message, hint=hint))
