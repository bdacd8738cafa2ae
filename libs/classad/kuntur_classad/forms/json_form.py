r"""The JSON form, in which an expression is a string spelt `"\/Expr(...)\/"`.

Only the escaped slashes tell an expression from a string that looks like one, and a JSON
library hides them. So the library reads and writes single values, and the brackets are ours.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ..ad import ClassAd, Stored
from ..diagnostic import InputError
from ..expr import Expr
from ..lexer import Source, stray_character
from ..limits import MAX_INTEGER, MAX_NESTING, MIN_INTEGER
from ..parser import parse_tree
from ..plain import is_utf8
from ..printer import NEW_SYNTAX
from ..syntax import List, Literal, Node, Record
from ..text import record_to_ad, to_tree
from ..values import UNDEFINED, fold_case, from_bytes, to_bytes

BLANKS_AND_COMMENTS = r"(?:\s++|//.*+|/\*(?s:.*?)\*/)*+"

_BLANKS = re.compile(BLANKS_AND_COMMENTS, re.ASCII)
_Scalar = bool | int | float | str | None
_decode: Callable[[str, int], tuple[_Scalar, int]] = json.JSONDecoder(strict=False).raw_decode
_encode = json.JSONEncoder(ensure_ascii=False).encode


def read_json(source: Source) -> list[ClassAd]:
    """Objects, or lists of them. HTCondor allows comments and a comma after the last member."""
    reader = _Reader(source)
    ads = []
    while reader.peek():
        if reader.accept("["):
            ads += [reader.ad() for _ in reader.members("]")]
        else:
            ads.append(reader.ad())
        reader.accept(",")
    return ads


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._position = 0
        self._parsed: dict[str, Node] = {}

    def peek(self) -> str:
        blanks = _BLANKS.match(self._source.text, self._position)
        self._position = position = blanks.end() if blanks else self._position
        return self._source.text[position : position + 1]

    def accept(self, character: str) -> bool:
        found = self.peek() == character
        self._position += found
        return found

    def members(self, closer: str) -> Iterator[None]:
        """Yield whenever a member is next, until the closing bracket."""
        while not self.accept(closer):
            yield
            if not self.accept(",") and self.peek() != closer:
                raise self._expected(f"',' or '{closer}'")

    def ad(self) -> ClassAd:
        if not self.accept("{"):
            raise self._expected("'{' to start an ad")
        return record_to_ad(self._record(0))

    def _record(self, depth: int) -> Record:
        attributes = []
        for _ in self.members("}"):
            if self.peek() != '"' or self._source.text.startswith('""', self._position):
                raise self._expected("a name in double quotes")
            name = str(self._scalar())
            if not self.accept(":"):
                raise self._expected("':'")
            attributes.append((name, self._value(depth)))
        return Record(tuple(attributes))

    def _value(self, depth: int) -> Node:
        opener, start, text = self.peek(), self._position, self._source.text
        if opener in ("{", "["):
            if depth >= MAX_NESTING:
                message = f"values are nested more than {MAX_NESTING} levels deep"
                raise self._source.error(message, start, start)
            self._position += 1
            if opener == "{":
                return self._record(depth + 1)
            return List(tuple([self._value(depth + 1) for _ in self.members("]")]))
        value = self._scalar()
        if text.startswith('"\\/Expr(', start) and text.endswith(')\\/"', start, self._position):
            return self._expression(str(value)[len("/Expr(") : -len(")/")], start)
        return Literal(UNDEFINED if value is None else value)

    def _scalar(self) -> _Scalar:
        start = self._position
        try:
            value, self._position = _decode(self._source.text, start)
            if isinstance(value, int) and not MIN_INTEGER <= value <= MAX_INTEGER:
                raise ValueError(value)
        except json.JSONDecodeError as error:
            if self.peek() != '"':
                raise self._expected("a JSON value") from None
            message = "this string is never closed, or has an escape that JSON lacks"
            raise self._source.error(message, error.pos, error.pos) from None
        except ValueError:
            raise self._source.error("this integer does not fit in 64 bits", start, start) from None
        # An escape can spell half a surrogate pair, which no stream could write.
        return from_bytes(to_bytes(value)) if isinstance(value, str) else value

    def _expression(self, text: str, start: int) -> Node:
        if text not in self._parsed:
            try:
                self._parsed[text] = parse_tree(text)
            except InputError as error:
                message, hint = error.diagnostic.message, error.diagnostic.hint
                raise self._source.error(message, start, self._position, hint) from None
        return self._parsed[text]

    def _expected(self, wanted: str) -> InputError:
        found = self.peek()
        if not found.isascii():
            return stray_character(self._source, self._position)
        position = self._position if found else len(self._source.text.rstrip())
        what = f"found {found!r}" if found else "the text ends"
        return self._source.error(f"expected {wanted}, but {what}", position, position)


@dataclass(frozen=True, slots=True)
class _Expression:
    text: str


def to_json(ad: ClassAd) -> dict[str, object]:
    """The ad as `json.loads` would read it from `format_ads`."""
    return _object(ad, lambda text: f"/Expr({text})/")


def _object(ad: ClassAd, expression: Callable[[str], object]) -> dict[str, object]:
    def data(stored: Stored) -> object:
        if isinstance(stored, (int, str)):
            return stored
        tree = to_tree(stored)
        if isinstance(stored, Expr) and not isinstance(tree, (Literal, List, Record)):
            return expression(stored.text)
        return _data(tree, expression)

    return {name: data(v) for name, v in sorted(ad.items(), key=lambda item: fold_case(item[0]))}


def _data(node: Node, expression: Callable[[str], object]) -> object:
    match node:
        case Literal(value) if value is UNDEFINED:
            return None
        case Literal(int() | str() as value):
            return value
        case Literal(float(real)) if math.isfinite(real):
            return real
        case List(items):
            return [_data(item, expression) for item in items]
        case Record(attributes):
            return {name: _data(item, expression) for name, item in attributes}
    return expression(NEW_SYNTAX.text(node))


def write_json(ads: Iterable[ClassAd]) -> str:
    objects = "\n,\n".join([_text(_object(ad, _Expression), "") for ad in ads])
    return f"[\n{objects}\n]\n" if objects else "[\n]\n"


def _text(data: object, indent: str) -> str:
    if isinstance(data, str):
        return _string(data)
    if type(data) is int or type(data) is float:
        return repr(data)
    if isinstance(data, _Expression):
        return f'"\\/Expr({_string(data.text)[1:-1]})\\/"'
    inner = indent + "  "
    if isinstance(data, dict) and data:
        members = [f"{inner}{_string(name)}: {_text(v, inner)}" for name, v in data.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(data, list) and data:
        return "[\n" + ",\n".join([inner + _text(item, inner) for item in data]) + f"\n{indent}]"
    return json.dumps(data)


def _string(text: str) -> str:
    r"""HTCondor misreads `\u` escapes, so they are kept for bytes that are not UTF-8."""
    return _encode(text) if is_utf8(text) else json.dumps(text)
