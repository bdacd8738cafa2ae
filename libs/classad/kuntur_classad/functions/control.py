"""Functions that choose what to evaluate, and where."""

from collections.abc import Callable

from ..ad import Stored
from ..compiler import compile_tree
from ..expr import Expr
from ..printer import CONVERSION
from ..scope import Compiled, Operand, Scope
from ..syntax import Conditional, Name, Node, Select
from ..text import to_tree
from ..values import ERROR, UNDEFINED, fold_case, is_true
from .kinds import as_string
from .registry import function

_STEPS_PER_PARSED_CHAR = 2


@function("ifThenElse", 3, takes="trees")
def if_then_else(condition: Node, then: Node, otherwise: Node) -> Compiled:
    return compile_tree(Conditional(condition, then, otherwise))


@function("debug", 1)
def debug(value: Operand) -> Operand:
    return value


@function("eval", 1, takes="scope and values")
def eval_text(scope: Scope, value: Operand) -> Operand:
    text = as_string(scope, value)
    if not isinstance(text, str):
        return ERROR
    scope.run.spend(len(text) * _STEPS_PER_PARSED_CHAR)
    return _evaluate_in(scope, Expr(text))


def _evaluate_in(scope: Scope, stored: Stored) -> Operand:
    """Evaluate what is not an attribute of `scope`, under a name that no attribute has."""
    return scope.value_of(f"\0{len(scope.run.active)}", stored)


def compile_finder(node: Node) -> Callable[[Scope], Stored | None] | None:
    """For a reference to an attribute: a way to get that attribute, unevaluated."""
    if not isinstance(node, (Name, Select)):
        return None
    key = fold_case(node.name)
    base = compile_tree(node.base) if isinstance(node, Select) else None

    def find(scope: Scope) -> Stored | None:
        holder = scope if base is None else base(scope)
        found = holder.find(key, bare=base is None) if isinstance(holder, Scope) else None
        return None if found is None else found[1]

    return find


@function("unparse", 1, takes="trees")
def unparse(attribute: Node) -> Compiled:
    def text_of(scope: Scope) -> Operand:
        if not isinstance(attribute, (Name, Select)):
            return ERROR
        stored = scope.ad.get(attribute.name) if isinstance(attribute, Name) else None
        text = "" if stored is None else CONVERSION.text(to_tree(stored))
        scope.run.spend(len(text) // 8)
        return text

    return text_of


@function("evalInEachContext", 2, takes="trees")
def eval_in_each_context(expression: Node, ads: Node) -> Compiled:
    """A lone attribute's name stands for that attribute's expression."""
    find, written, contexts = (
        compile_finder(expression),
        Expr.from_tree(expression),
        compile_tree(ads),
    )

    def in_context(stored: Stored, ad: Operand) -> Operand:
        if not isinstance(ad, Scope):
            return UNDEFINED if ad is UNDEFINED else ERROR
        return _evaluate_in(Scope(ad.ad, ad.other, ad.run, ad.flipped, ad.outer), stored)

    def in_each(scope: Scope) -> Operand:
        items = contexts(scope)
        if not isinstance(items, list):
            return UNDEFINED if items is UNDEFINED else ERROR
        scope.run.spend(len(items))
        stored = find(scope) if find else None
        return [in_context(written if stored is None else stored, item) for item in items]

    return in_each


@function("countMatches", 2, takes="trees")
def count_matches(expression: Node, ads: Node) -> Compiled:
    in_each = eval_in_each_context(expression, ads)

    def count(scope: Scope) -> Operand:
        results = in_each(scope)
        if isinstance(results, list):
            return sum(map(is_true, results))
        return 0 if results is UNDEFINED else ERROR

    return count
