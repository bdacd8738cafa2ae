"""Tokens into a syntax tree."""

from .diagnostic import InputError, Place
from .lexer import Source, Token, tokenize
from .limits import MAX_INTEGER, MAX_NESTING, MIN_INTEGER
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
from .values import from_bytes, to_bytes

_MEANT = {
    "=": "to compare, write '=='",
    "and": "write '&&' for 'and'",
    "or": "write '||' for 'or'",
    "in": "write member(value, list) for 'in'",
}
_NOWHERE = Place("<expression>")


def parse_tree(text: str, *, old_syntax: bool = False, place: Place | None = None) -> Node:
    parser = Parser(Source(text, place or _NOWHERE), old_syntax)
    tree = parser.expression()
    parser.expect("end", "an operator or the end of the expression")
    return tree


class Parser:
    def __init__(self, source: Source, old_syntax: bool = False) -> None:
        self._source = source
        self._tokens = tokenize(source, old_syntax)
        self._token = next(self._tokens)
        self._depth = 0

    def accept(self, kind: str) -> bool:
        if self._token[0] != kind:
            return False
        self._advance()
        return True

    def expect(self, kind: str, wanted: str) -> Token:
        if self._token[0] != kind:
            raise self._unexpected(wanted)
        return self._advance()

    def expression(self) -> Node:
        condition = self._chain(1)
        if not self.accept("?"):
            return condition
        then = self._nested()
        self.expect(":", "':' and the value to use when the condition is false")
        return Conditional(condition, then, self._nested())

    def ad(self) -> Record:
        """An ad that stands by itself, so that its brackets do not count as nesting."""
        self.expect("[", "'[' to start an ad")
        self._depth -= 1
        record = self._record()
        self._depth += 1
        return record

    def _advance(self) -> Token:
        token, self._token = self._token, next(self._tokens)
        return token

    def _unexpected(self, wanted: str) -> InputError:
        kind, _, start, end = self._token
        if kind == "end":
            return self._source.error(f"expected {wanted}, but the text ends", start, end)
        lexeme = self._source.text[start : min(end, start + 40)].partition("\n")[0]
        hint = _MEANT.get(lexeme.lower(), "")
        return self._source.error(f"expected {wanted}, but found '{lexeme}'", start, end, hint)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            _, _, start, end = self._token
            message = f"the expression is nested more than {MAX_NESTING} levels deep"
            raise self._source.error(message, start, end, "move a part into its own attribute")

    def _nested(self) -> Node:
        self._descend()
        node = self.expression()
        self._depth -= 1
        return node

    def _chain(self, loosest: int) -> Node:
        node = self._unary()
        while (level := PRECEDENCE.get(self._token[0], 0)) >= loosest:
            operators, operands = [], [node]
            while PRECEDENCE.get(self._token[0]) == level:
                operators.append(self._advance()[0])
                operands.append(self._chain(level + 1))
            node = Chain(tuple(operators), tuple(operands))
        return node

    def _unary(self) -> Node:
        if self._token[0] not in {"-", "+", "!", "~"} or self._at_negative_number():
            return self._postfix()
        operator = self._advance()[0]
        self._descend()
        node = Unary(operator, self._unary())
        self._depth -= 1
        return node

    def _at_negative_number(self) -> bool:
        kind, _, _, end = self._token
        return kind == "-" and self._source.text[end : end + 2].removeprefix(".")[:1].isdigit()

    def _postfix(self) -> Node:
        node = self._primary()
        depth = self._depth
        while (kind := self._token[0]) in (".", "[", "?:"):
            self._advance()
            if kind == "[":
                node = Subscript(node, self._nested())
                self.expect("]", "']'")
                self._descend()
            elif kind == "?:":
                self._descend()
                node = Elvis(node, self._postfix())
            else:
                if not isinstance(node, Name):
                    self._descend()
                node = Select(node, self._name())
        self._depth = depth
        return node

    def _primary(self) -> Node:
        kind, value, _, _ = self._token
        if kind == "name":
            self._advance()
            name = str(value)
            return Call(name, self._items(")", ",;")) if self.accept("(") else Name(name)
        if kind == "number" or self._at_negative_number():
            return self._number()
        if kind == "string":
            return Literal(self._adjacent_strings())
        if self.accept("literal"):
            return Literal(value)
        if self.accept("("):
            inner = self._nested()
            self.expect(")", "')'")
            return Parens(inner)
        if self.accept("{"):
            return List(self._items("}", ","))
        if self.accept("["):
            return self._record()
        if self.accept("."):
            return Name(self._name(), absolute=True)
        raise self._unexpected("a value")

    def _name(self) -> str:
        return str(self.expect("name", "an attribute's name")[1])

    def _number(self) -> Literal:
        sign = -1 if self.accept("-") else 1
        _, value, start, end = self.expect("number", "a number")
        assert isinstance(value, (int, float))
        if isinstance(value, int) and not MIN_INTEGER <= sign * value <= MAX_INTEGER:
            hint = "add '.0' to make it a real, or put it in double quotes"
            raise self._source.error("this integer does not fit in 64 bits", start, end, hint)
        return Literal(sign * value)

    def _adjacent_strings(self) -> str:
        """Strings with only blanks between them are one string."""
        _, first, _, end = self._advance()
        parts = [str(first)]
        while self._token[0] == "string" and not self._source.text[end : self._token[2]].strip():
            _, part, _, end = self._advance()
            parts.append(str(part))
        return parts[0] if len(parts) == 1 else from_bytes(to_bytes("".join(parts)))

    def _items(self, closer: str, separators: str) -> tuple[Node, ...]:
        if self.accept(closer):
            return ()
        items = [self._nested()]
        while self._token[0] in separators:
            self._advance()
            items.append(self._nested())
        self.expect(closer, f"',' or '{closer}'")
        return tuple(items)

    def _record(self) -> Record:
        attributes = []
        while not self.accept("]"):
            if self.accept(";"):
                continue
            if self._token[:2] == ("name", ""):
                raise self._unexpected("a name that is not empty")
            name = self._name()
            self.expect("=", f"'=' after '{name[:40]}'")
            attributes.append((name, self._nested()))
            if self._token[0] != "]":
                self.expect(";", "';' or ']'")
        return Record(tuple(attributes))
