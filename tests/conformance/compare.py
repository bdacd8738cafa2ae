"""Whether an answer agrees with what HTCondor gave."""

import dataclasses
import math

from kuntur_classad import InputError, parse_expr, syntax
from kuntur_classad.functions.command_lines import split_words

from .values import encode_value

EXPECTED_FIELDS = {
    "expressions": ("type", "value", "offset"),
    "ads": ("accepted", "ads"),
    "matches": ("match", "job_requirements", "slot_requirements", "job_rank", "slot_rank"),
    "submit": ("accepted", "jobs", "unused", "argv", "holds"),
    "config": ("accepted", "values", "results"),
    "transforms": ("accepted", "output"),
}


def disagreements(kind, case, answer):
    """The expected fields of `case` that `answer` gets wrong."""
    if kind == "expressions":
        return [] if same_value(case, answer) else list(EXPECTED_FIELDS[kind])
    return [
        field
        for field in EXPECTED_FIELDS[kind]
        if field in case
        and not (field in answer and _COMPARERS.get(field, _exact)(case[field], answer[field]))
    ]


def same_value(expected, actual):
    kind = expected["type"]
    if kind != actual.get("type"):
        return False
    wanted, got = expected.get("value"), actual.get("value")
    if kind == "list":
        return _each(same_value)(wanted, got)
    if kind == "classad":
        return _by_name(same_value)(wanted, got)
    if kind in ("real", "reltime") and not isinstance(wanted, str) and not isinstance(got, str):
        return math.isclose(wanted, got, rel_tol=1e-12)
    return _exact(wanted, got) and expected.get("offset") == actual.get("offset")


def _exact(expected, actual):
    return type(expected) is type(actual) and expected == actual


def _each(same):
    return lambda expected, actual: (
        len(expected) == len(actual) and all(map(same, expected, actual))
    )


def _by_name(same, **special):
    def compare(*maps):
        expected, actual = ({k.lower(): v for k, v in m.items() if v is not None} for m in maps)
        return expected.keys() == actual.keys() and all(
            special.get(name, same)(expected[name], actual[name]) for name in expected
        )

    return compare


def _same_stored(expected, actual):
    try:
        expected, actual = _literal_or_shape(expected), _literal_or_shape(actual)
    except InputError:
        return False
    return expected == actual if expected["type"] == "expr" else same_value(expected, actual)


def _literal_or_shape(stored):
    if stored["type"] != "expr":
        return stored
    tree = syntax.without_parens(parse_expr(stored["text"]).tree)
    if isinstance(tree, syntax.Literal):
        return encode_value(tree.value)
    return {"type": "expr", "shape": _shape(tree)}


def _shape(part):
    """A tree without parentheses or the case of names, its chains grouped from the left."""
    match part:
        case syntax.Parens(inner):
            return _shape(inner)
        case syntax.Literal(value):
            return encode_value(value)
        case syntax.Chain(operators, (first, *rest)):
            shape = _shape(first)
            for operator, operand in zip(operators, rest, strict=True):
                shape = [operator, shape, _shape(operand)]
            return shape
        case syntax.Record(attributes):
            return {name.lower(): _shape(value) for name, value in attributes}
        case tuple():
            return [_shape(item) for item in part]
        case str() | bool():
            return str(part).lower()
    return [type(part).__name__, *(_shape(getattr(part, f.name)) for f in dataclasses.fields(part))]


def _same_words(arrange):
    def compare(expected, actual):
        both = _literal_or_shape(expected), _literal_or_shape(actual)
        words = [split_words(side["value"]) if side["type"] == "string" else None for side in both]
        if None in words:
            return _same_stored(expected, actual)
        return arrange(words[0]) == arrange(words[1])

    return compare


def _same_names(expected, actual):
    return {name.lower() for name in expected} == {name.lower() for name in actual}


_COMPARERS = {
    **dict.fromkeys(EXPECTED_FIELDS["matches"][1:], same_value),
    "ads": _each(_by_name(same_value)),
    "jobs": _each(
        _by_name(_same_stored, arguments=_same_words(list), environment=_same_words(sorted))
    ),
    "unused": _same_names,
    "values": _by_name(_exact),
    "results": _each(same_value),
    "output": _by_name(_same_stored),
}
