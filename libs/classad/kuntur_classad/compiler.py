"""Syntax trees into closures, each of which takes a scope and gives a value."""

from .ad import ClassAd
from .expr import Expr
from .functions.registry import Function, find_function
from .limits import CHARS_PER_STEP
from .operators import BINARY, ORDERINGS, UNARY, mismatch, truth
from .scope import SCOPE_WORDS, Compiled, Operand, Scope
from .syntax import (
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
    attribute_of,
)
from .text import record_to_ad
from .values import ERROR, UNDEFINED, fold_case


class WrittenList(list[Operand]):
    """The value of `{...}`. string() shows such a list as it was written, not its values."""

    __slots__ = ("node",)
    node: List


def compile_tree(node: Node) -> Compiled:
    match node:
        case Literal(value):
            return lambda scope: value
        case Name(name, absolute=False):
            return _bare_name(fold_case(name))
        case Name(name):
            key = fold_case(name)
            return lambda scope: scope.outermost().resolve(key)
        case Select():
            return _select(node)
        case Chain(operators, operands):
            return _chain(operators, operands)
        case Parens(inner):
            return compile_tree(inner)
        case Call():
            return _call(node)
        case Unary(operator, operand):
            apply, argument = UNARY[operator], compile_tree(operand)
            return lambda scope: apply(argument(scope))
        case Conditional(condition, then, otherwise):
            return _conditional(
                compile_tree(condition), compile_tree(then), compile_tree(otherwise)
            )
        case Elvis(first, fallback):
            return _elvis(compile_tree(first), compile_tree(fallback))
        case Subscript(base, index):
            return _subscript(compile_tree(base), compile_tree(index))
        case List():
            return _list(node)
        case Record():
            return _record(node)


def _is_built_in(key: str) -> bool:
    return key in SCOPE_WORDS or key == "currenttime"


def _bare_name(key: str) -> Compiled:
    if _is_built_in(key):
        return lambda scope: scope.resolve(key)

    def bare_name(scope: Scope) -> Operand:
        stored = scope.ad.lookup(key)
        if stored is None:
            if scope.outer is not None:
                return scope.resolve(key, bare=True)
            stored = None if scope.other is None else scope.other.lookup(key)
            if isinstance(stored, Expr):
                return scope.resolve(key, bare=True)
            return UNDEFINED if stored is None else stored
        return scope.value_of(key, stored) if isinstance(stored, Expr) else stored

    return bare_name


def _select(node: Select) -> Compiled:
    base, key = compile_tree(node.base), fold_case(node.name)

    def general(scope: Scope) -> Operand:
        return _member(scope, base(scope), key)

    def in_my(scope: Scope) -> Operand:
        stored = scope.ad.lookup(key)
        if stored is None:
            return UNDEFINED if scope.outer is None else scope.resolve(key)
        return scope.value_of(key, stored) if isinstance(stored, Expr) else stored

    def in_target(scope: Scope) -> Operand:
        if scope.other is None:
            return general(scope)
        stored = scope.other.lookup(key)
        if isinstance(stored, Expr):
            return (scope.opposite() or scope).value_of(key, stored)
        return UNDEFINED if stored is None else stored

    attribute = attribute_of(node)
    if attribute is None or _is_built_in(key):
        return general
    return in_my if attribute[0] == "my" else in_target


def _member(scope: Scope, base: Operand, key: str) -> Operand:
    if isinstance(base, Scope):
        return base.resolve(key)
    if isinstance(base, list):
        scope.run.spend(len(base))
        return [_member(scope, item, key) for item in base]
    return mismatch(base)


def _subscript(base: Compiled, index: Compiled) -> Compiled:
    def subscript(scope: Scope) -> Operand:
        container, position = base(scope), index(scope)
        if isinstance(container, list) and type(position) is int:
            return container[position] if 0 <= position < len(container) else ERROR
        if isinstance(container, Scope) and isinstance(position, str):
            scope.run.spend_chars(len(position))
            key = fold_case(position)
            stored = container.ad.lookup(key)
            return UNDEFINED if stored is None else container.value_of(key, stored)
        return mismatch(container, position)

    return subscript


def _chain(operators: tuple[str, ...], operands: tuple[Node, ...]) -> Compiled:
    first, *rest = parts = [compile_tree(operand) for operand in operands]
    if operators[0] in ("&&", "||"):
        return _logic(parts, decisive=operators[0] == "||")
    if len(operators) == 1:
        return _binary(operators[0], first, rest[0], operands[1])
    steps = [(BINARY[operator], part) for operator, part in zip(operators, rest, strict=True)]

    def chain(scope: Scope) -> Operand:
        value = first(scope)
        if isinstance(value, str):
            scope.run.spend_chars(len(value))
        for apply, part in steps:
            value = apply(value, part(scope))
        return value

    return chain


def _logic(parts: list[Compiled], decisive: bool) -> Compiled:
    neutral = not decisive

    def logic(scope: Scope) -> Operand:
        result: Operand = neutral
        for part in parts:
            value = part(scope)
            if value is neutral:
                continue
            if value is decisive or (value := truth(value)) is decisive or value is ERROR:
                return value
            if value is UNDEFINED:
                result = value
        return result

    return logic


def _binary(operator: str, left: Compiled, right: Compiled, right_node: Node) -> Compiled:
    """Matching is mostly comparisons of two integers, or of a string with a literal."""
    apply, test = BINARY[operator], ORDERINGS.get(operator)
    constant = right_node.value if isinstance(right_node, Literal) else None
    if isinstance(constant, str) and constant.isascii() and operator in ("==", "!="):
        folded, equal = constant.lower(), operator == "=="

        def against_string(scope: Scope) -> Operand:
            value = left(scope)
            if type(value) is not str:
                return mismatch(value)
            same = len(value) == len(folded) and value.lower() == folded and value.isascii()
            return same is equal

        return against_string

    def binary(scope: Scope) -> Operand:
        a, b = left(scope), right(scope)
        if test is not None and type(a) is int and type(b) is int:
            return test(a, b)
        if type(a) is str and type(b) is str:
            scope.run.spend_chars(len(a) + len(b))
        return apply(a, b)

    return binary


def _conditional(condition: Compiled, then: Compiled, otherwise: Compiled) -> Compiled:
    def conditional(scope: Scope) -> Operand:
        holds = truth(condition(scope))
        return then(scope) if holds is True else otherwise(scope) if holds is False else holds

    return conditional


def _elvis(first: Compiled, fallback: Compiled) -> Compiled:
    def elvis(scope: Scope) -> Operand:
        value = first(scope)
        return fallback(scope) if value is UNDEFINED else value

    return elvis


def _list(node: List) -> Compiled:
    if all(isinstance(item, Literal) for item in node.items):
        constant = WrittenList(item.value for item in node.items if isinstance(item, Literal))
        constant.node = node
        return lambda scope: constant
    items = [compile_tree(item) for item in node.items]

    def build(scope: Scope) -> Operand:
        values = WrittenList([item(scope) for item in items])
        values.node = node
        return values

    return build


def _record(node: Record) -> Compiled:
    ad: ClassAd | None = None

    def record(scope: Scope) -> Operand:
        nonlocal ad
        if ad is None:
            ad = record_to_ad(node)
        return scope.nest(ad)

    return record


def _call(node: Call) -> Compiled:
    function = find_function(node.name)
    if function is not None:
        return _known_call(function, node.arguments)

    def not_yet_known(scope: Scope) -> Operand:
        """A plugin may register the function after this expression was compiled."""
        function = find_function(node.name)
        return ERROR if function is None else _known_call(function, node.arguments)(scope)

    return not_yet_known


def _known_call(function: Function, nodes: tuple[Node, ...]) -> Compiled:
    if len(nodes) not in function.arity:
        return lambda scope: ERROR
    body = function.body
    if function.takes == "trees":
        compiled: Compiled = body(*nodes)
        return compiled
    arguments = [compile_tree(node) for node in nodes]
    wants_scope = function.takes == "scope and values"

    def call(scope: Scope) -> Operand:
        values = [argument(scope) for argument in arguments]
        steps = 0
        for value in values:
            if type(value) is str:
                steps += len(value) // CHARS_PER_STEP
            elif isinstance(value, list):
                steps += _weight(value)
        if steps:
            scope.run.spend(steps)
        result: Operand = body(scope, *values) if wants_scope else body(*values)
        return result

    return call


def _weight(items: list[Operand]) -> int:
    return len(items) + sum([len(item) for item in items if type(item) is str]) // CHARS_PER_STEP
