"""The XML form, which `condor_q -xml` prints."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from ..ad import ClassAd
from ..diagnostic import Diagnostic, InputError, Place
from ..lexer import Source
from ..limits import MAX_INTEGER, MAX_NESTING, MIN_INTEGER
from ..parser import parse_tree
from ..printer import XML_SYNTAX
from ..syntax import List, Literal, Node, Record
from ..text import record_to_ad, to_tree
from ..times import parse_abs_time, parse_rel_time
from ..values import ERROR, UNDEFINED, to_bytes

_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


@dataclass(slots=True)
class _Element:
    tag: str
    attributes: dict[str, str]
    place: Place
    text: list[str] = field(default_factory=list)
    children: list["_Element"] = field(default_factory=list)

    def error(self, message: str) -> InputError:
        return InputError(Diagnostic(message, self.place))


def read_xml(source: Source) -> list[ClassAd]:
    root = _document(source)
    return [
        record_to_ad(_record(ad)) for ad in (root.children if root.tag == "classads" else [root])
    ]


def _document(source: Source) -> _Element:
    from xml.parsers import expat

    parser = expat.ParserCreate("utf-8")
    file = source.origin.source
    stack = [_Element("", {}, source.origin)]

    def start(tag: str, attributes: dict[str, str]) -> None:
        element = _Element(tag, attributes, Place(file, parser.CurrentLineNumber))
        stack[-1].children.append(element)
        stack.append(element)
        if len(stack) > MAX_NESTING:
            levels = sum(outer.tag in ("l", "c") for outer in stack) - 1
            if levels > MAX_NESTING or len(stack) > 3 * MAX_NESTING:
                raise element.error(f"values are nested more than {MAX_NESTING} levels deep")

    def refuse_entity(*_: object) -> None:
        place = Place(file, parser.CurrentLineNumber)
        raise InputError(Diagnostic("a file of ads cannot declare XML entities", place))

    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].text.append(text)
    parser.EntityDeclHandler = refuse_entity
    try:
        parser.Parse(to_bytes(source.text), True)
    except expat.ExpatError as error:
        place = Place(file, error.lineno, error.offset + 1)
        message = f"this is not XML: {expat.ErrorString(error.code)}"
        raise InputError(Diagnostic(message, place)) from None
    return stack[0].children[0]


def _record(ad: _Element) -> Record:
    if ad.tag != "c":
        raise ad.error(f"expected <c> to start an ad, but found <{ad.tag}>")
    for member in ad.children:
        if member.tag != "a" or not member.attributes.get("n") or len(member.children) != 1:
            raise member.error('expected an attribute: <a n="Name"> around one value')
    return Record(tuple([(a.attributes["n"], _value(a.children[0])) for a in ad.children]))


def _value(element: _Element) -> Node:
    text = "".join(element.text)
    match element.tag:
        case "s":
            return Literal(text)
        case "i" | "r":
            return Literal(_number(element, text))
        case "b":
            return Literal(element.attributes.get("v") in ("t", "true"))
        case "un" | "er":
            return Literal(UNDEFINED if element.tag == "un" else ERROR)
        case "at" | "rt":
            moment = parse_abs_time(text) if element.tag == "at" else parse_rel_time(text)
            if moment is None:
                raise element.error(f"'{text[:40]}' is not a time that <{element.tag}> can hold")
            return to_tree(moment)
        case "e":
            return parse_tree(text, place=element.place)
        case "l":
            return List(tuple([_value(item) for item in element.children]))
        case "c":
            return _record(element)
    raise element.error(f"<{element.tag}> is not a kind of value")


def _number(element: _Element, text: str) -> int | float:
    try:
        number = int(text) if element.tag == "i" else float(text)
    except ValueError:
        raise element.error(
            f"'{text[:40]}' is not a number that <{element.tag}> can hold"
        ) from None
    if isinstance(number, int) and not MIN_INTEGER <= number <= MAX_INTEGER:
        raise element.error("this integer does not fit in 64 bits")
    return number


def write_xml(ads: Iterable[ClassAd]) -> str:
    head = '<?xml version="1.0"?>\n<!DOCTYPE classads SYSTEM "classads.dtd">\n<classads>\n'
    return head + "".join([f"{_written(to_tree(ad), '')}\n" for ad in ads]) + "</classads>\n"


def _written(node: Node, indent: str) -> str:
    match node:
        case Record(attributes):
            inner = indent + "    "
            lines = [
                f'{inner}<a n="{_name(name)}">{_written(value, inner)}</a>\n'
                for name, value in attributes
            ]
            return f"<c>\n{''.join(lines)}{indent}</c>"
        case List(items):
            return f"<l>{''.join([_written(item, indent) for item in items])}</l>"
        case Literal(bool(value)):
            return '<b v="t"/>' if value else '<b v="f"/>'
        case Literal(int(value)):
            return f"<i>{value}</i>"
        case Literal(float(value)):
            text = f"{value:.15E}"  # as HTCondor writes it, unless that loses a bit
            return f"<r>{text if float(text) == value else format(value, '.16E')}</r>"
        case Literal(str(value)) if not _FORBIDDEN.search(value):
            return f"<s>{_escaped(value)}</s>"
        case Literal(value) if not isinstance(value, str):
            return "<un/>" if value is UNDEFINED else "<er/>"
    return f"<e>{_escaped(XML_SYNTAX.text(node))}</e>"


def _name(name: str) -> str:
    return _escaped(name).replace('"', "&quot;").replace("\n", "&#10;").replace("\t", "&#9;")


def _escaped(text: str) -> str:
    """What is forbidden here has no other spelling: it is in a name, or it is NUL."""
    text = _FORBIDDEN.sub("\ufffd", text).replace("&", "&amp;")
    return text.replace("<", "&lt;").replace(">", "&gt;").replace("\r", "&#13;")
