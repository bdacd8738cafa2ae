r"""The JSON form, in which an expression is a string spelt `"\/Expr(...)\/"`.

Only the escaped slashes tell an expression from a string that looks like one, and a JSON
library hides them. So strings are read through a hook, and the writer lays out its own text.
"""

import json
import json.scanner
import math
import re
from collections.abc import Iterable
from typing import Any

from ..ad import ClassAd
from ..diagnostic import InputError
from ..expr import Expr
from ..lexer import Source, stray_character
from ..limits import MAX_INTEGER, MAX_NESTING, MIN_INTEGER
from ..parser import parse_tree
from ..printer import NEW_SYNTAX
from ..syntax import List, Literal, Node, Record
from ..text import record_to_ad, to_tree
from ..values import UNDEFINED, fold_case

_TOO_DEEP = f"values are nested more than {MAX_NESTING} levels deep"


class _ExpressionText(str):
    """`/Expr(...)/`, when it does stand for an expression."""


def read_json(source: Source) -> list[ClassAd]:
    text = source.text
    decoder = _decoder(source)
    skip = re.compile(r"[\s,]*", re.ASCII).match
    ads = []
    end = 0
    while (gap := skip(text, end)) and (start := gap.end()) < len(text):
        try:
            value, end = decoder.raw_decode(text, start)
            trees = [_tree(item, 0) for item in (value if isinstance(value, list) else [value])]
        except json.JSONDecodeError as error:
            if not text[error.pos : error.pos + 1].isascii():
                raise stray_character(source, error.pos) from None
            message = f"this is not JSON: {error.msg[0].lower()}{error.msg[1:]}"
            raise source.error(message.removesuffix(" starting at"), error.pos, error.pos) from None
        except InputError:
            raise
        except (ValueError, RecursionError) as error:
            message = str(error) if isinstance(error, ValueError) else _TOO_DEEP
            raise source.error(message, start, start) from None
        for tree in trees:
            if not isinstance(tree, Record):
                raise source.error("expected an ad: a JSON object, or a list of them", start, start)
            ads.append(record_to_ad(tree))
    return ads


def _decoder(source: Source) -> json.JSONDecoder:
    decoder: Any = json.JSONDecoder(strict=False, object_pairs_hook=tuple)
    scan_string = decoder.parse_string

    def read_string(text: str, start: int, strict: bool) -> tuple[object, int]:
        string, end = scan_string(text, start, strict)
        if not (text.startswith("\\/Expr(", start) and text.endswith(')\\/"', start, end)):
            return string, end
        try:
            return parse_tree(string[len("/Expr(") : -len(")/")]), end
        except InputError as error:
            problem = error.diagnostic
            raise source.error(problem.message, start, end - 1, problem.hint) from None

    decoder.parse_string = read_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    result: json.JSONDecoder = decoder
    return result


def _tree(value: Any, depth: int) -> Node:
    if depth > MAX_NESTING + 1:
        raise ValueError(_TOO_DEEP)
    if isinstance(value, tuple):
        if not all(name for name, _ in value):
            raise ValueError("a name cannot be empty")
        return Record(tuple([(name, _tree(item, depth + 1)) for name, item in value]))
    if isinstance(value, list):
        return List(tuple([_tree(item, depth + 1) for item in value]))
    if isinstance(value, int) and not MIN_INTEGER <= value <= MAX_INTEGER:
        raise ValueError(f"the integer {str(value)[:40]} does not fit in 64 bits")
    if isinstance(value, (int, float, str)):
        return Literal(value)
    return Literal(UNDEFINED) if value is None else value


def to_json(ad: ClassAd) -> dict[str, object]:
    """The ad as `json.loads` would read it from `format_ads`."""
    return {
        name: _data(to_tree(stored))
        if isinstance(stored, Expr) or (isinstance(stored, float) and not math.isfinite(stored))
        else stored
        for name, stored in sorted(ad.items(), key=lambda item: fold_case(item[0]))
    }


def _data(node: Node) -> object:
    match node:
        case Literal(value) if value is UNDEFINED:
            return None
        case Literal(int() | str() as value):
            return value
        case Literal(float(real)) if math.isfinite(real):
            return real
        case List(items):
            return [_data(item) for item in items]
        case Record(attributes):
            return {name: _data(item) for name, item in attributes}
    return _ExpressionText(f"/Expr({NEW_SYNTAX.text(node)})/")


def write_json(ads: Iterable[ClassAd]) -> str:
    objects = "\n,\n".join([_text(to_json(ad), "") for ad in ads])
    return f"[\n{objects}\n]\n" if objects else "[\n]\n"


def _text(data: object, indent: str) -> str:
    if isinstance(data, _ExpressionText):
        return f'"\\/{json.dumps(data[1:-1])[1:-1]}\\/"'
    inner = indent + "  "
    if isinstance(data, dict) and data:
        members = [f"{inner}{json.dumps(name)}: {_text(v, inner)}" for name, v in data.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(data, list) and data:
        return "[\n" + ",\n".join([inner + _text(item, inner) for item in data]) + f"\n{indent}]"
    return json.dumps(data)
