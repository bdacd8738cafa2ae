"""Listings of things that are not ads, such as processes and events."""

from collections.abc import Callable, Mapping

import orjson

from kuntur.selection import checked_constraint
from kuntur_classad import ClassAd, Expr, Stored, is_true, to_stored
from kuntur_cli.output import emit

Record = Mapping[str, object]


def record_filter(constraint: str | None) -> Callable[[Record], bool]:
    """The constraint sees a record's fields as attributes."""
    if (text := checked_constraint(constraint)) is None:
        return lambda record: True
    expression = Expr(text)
    return lambda record: is_true(expression.evaluate(_as_ad(record)))


def print_json(value: object, *, indented: bool = False) -> None:
    emit(orjson.dumps(value, option=orjson.OPT_INDENT_2 if indented else 0).decode())


def _as_ad(record: Record) -> ClassAd:
    attributes: dict[str, Stored] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            attributes[name] = to_stored(_as_ad(value))
        elif isinstance(value, bool | int | float | str):
            attributes[name] = value
    return ClassAd(attributes)
