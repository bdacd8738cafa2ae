"""Syntax trees into text."""

import math
import re

from .lexer import RESERVED_WORDS
from .syntax import (
    PRECEDENCE,
    Call,
    Chain,
    Conditional,
    Elvis,
    List,
    Literal,
    Name,
    Node,
    Parens,
    Record,
    Select,
    Subscript,
    Unary,
)
from .values import Special, fold_case, to_bytes

_UNARY = max(PRECEDENCE.values()) + 1
_ELVIS = _UNARY + 1
_POSTFIX = _ELVIS + 1
_ESCAPES = [f"\\{byte:03o}" for byte in range(256)]
_ESCAPES[ord("\a") : ord("\r") + 1] = [f"\\{letter}" for letter in "abtnvfr"]


def _escape(found: re.Match[str]) -> str:
    return "".join([_ESCAPES[byte] for byte in to_bytes(found[0])])


def _precedence(node: Node) -> int:
    match node:
        case Conditional():
            return 0
        case Chain(operators):
            return PRECEDENCE[operators[0]]
        case Unary():
            return _UNARY
        case Elvis():
            return _ELVIS
    return _POSTFIX


class Printer:
    """New syntax on one line, which parses back to the same tree."""

    unprintable = r"\x01-\x1f\x7f\ud800-\udfff"

    def text(self, node: Node, at_least: int = 0) -> str:
        """The node's text, in parentheses if it binds more loosely than its place requires."""
        if at_least and _precedence(node) < at_least:
            return f"({self.text(node)})"
        match node:
            case Literal(value):
                return self.literal(value)
            case Name(name, absolute):
                return "." * absolute + self.name(name)
            case Chain(operators, operands):
                level = PRECEDENCE[operators[0]]
                parts = [self.text(operands[0], level)]
                for operator, operand in zip(operators, operands[1:], strict=True):
                    parts += self.operator(operator), self.text(operand, level + 1)
                return " ".join(parts)
            case Select(Literal(int() | float()) as number, name):
                return f"{self.text(number)} .{self.name(name)}"
            case Select(base, name):
                return f"{self.text(base, _POSTFIX)}.{self.name(name)}"
            case Parens(inner):
                return f"({self.text(inner)})"
            case Call(name, arguments):
                return f"{self.name(name)}({','.join([self.text(a) for a in arguments])})"
            case Subscript(base, index):
                return f"{self.text(base, _POSTFIX)}[{self.text(index)}]"
            case Unary(operator, operand):
                return self.unary(operator, self.text(operand, _UNARY))
            case Conditional(condition, then, otherwise):
                return f"{self.text(condition, 1)} ? {self.text(then)} : {self.text(otherwise)}"
            case Elvis(first, fallback):
                return f"{self.text(first, _POSTFIX)} ?: {self.text(fallback, _ELVIS)}"
            case List(items):
                return f"{{ {','.join([self.text(item) for item in items])} }}"
            case Record():
                return self.record(node)

    def literal(self, value: Special | bool | int | float | str) -> str:
        if isinstance(value, str):
            return self.string(value)
        if isinstance(value, bool):
            return "true" if value else "false"
        if not isinstance(value, float):
            return str(value)
        if math.isnan(value):
            return 'real("NaN")'
        if math.isinf(value):
            return 'real("INF")' if value > 0 else 'real("-INF")'
        return self.real(value)

    def real(self, value: float) -> str:
        return repr(value)

    def string(self, value: str) -> str:
        return self.quoted(value, '"')

    def name(self, name: str) -> str:
        if name.isascii() and name.isidentifier() and name.lower() not in RESERVED_WORDS:
            return name
        return self.quoted(name, "'")

    def quoted(self, text: str, quote: str) -> str:
        text = text.replace("\\", "\\\\").replace(quote, "\\" + quote)
        return quote + re.sub(f"[{self.unprintable}]+", _escape, text) + quote

    def operator(self, operator: str) -> str:
        return operator

    def unary(self, operator: str, operand: str) -> str:
        # Without the blank, the sign would become a part of the number.
        return f"- {operand}" if operator == "-" and operand[0].isdigit() else operator + operand

    def record(self, node: Record) -> str:
        parts = [f"{self.name(name)} = {self.text(value)}" for name, value in node.attributes]
        return f"[ {'; '.join(parts)} ]"


class OldSyntaxPrinter(Printer):
    """The syntax of the long form, config and submit files, in which only quotes are escaped."""

    def string(self, value: str) -> str:
        if "\n" in value or "\r" in value or value.endswith("\\"):
            # Old syntax cannot spell these, but eval() reads new syntax.
            return f"eval({self.string(NEW_SYNTAX.string(value))})"
        return super().string(value)

    def name(self, name: str) -> str:
        # A name has no eval() to fall back on. It changes, but what follows it can still be read.
        if name.isidentifier():
            return super().name(name)
        return super().name(re.sub(r"[\n\r]|\\\Z", _escape, name))

    def quoted(self, text: str, quote: str) -> str:
        return quote + text.replace(quote, "\\" + quote) + quote


class XmlPrinter(Printer):
    """New syntax that leaves none of the characters that XML forbids."""

    unprintable = Printer.unprintable + r"\ufffe\uffff"


class ConversionPrinter(Printer):
    """Exactly the text that HTCondor's string() and unparse() give, which policies may test."""

    unprintable = r"\x01-\x1f\x7f-\U0010ffff"

    def real(self, value: float) -> str:
        return f"{value:.15E}" if value else repr(value)

    def operator(self, operator: str) -> str:
        return {"=?=": "is", "=!=": "isnt"}.get(operator, operator)

    def unary(self, operator: str, operand: str) -> str:
        return f" {operator}{operand}"

    def record(self, node: Record) -> str:
        last = {fold_case(name): (name, value) for name, value in node.attributes}
        order = sorted(last, key=lambda key: (len(key), key))
        return super().record(Record(tuple(last[key] for key in order)))


NEW_SYNTAX = Printer()
OLD_SYNTAX = OldSyntaxPrinter()
XML_SYNTAX = XmlPrinter()
CONVERSION = ConversionPrinter()
