"""An expression: its text, with the tree and the compiled form made on first use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from .diagnostic import InputError
from .interning import Interned
from .limits import CHARS_PER_STEP
from .scope import Compiled, Scope, evaluate
from .values import ERROR, Special

if TYPE_CHECKING:
    from .ad import ClassAd, Value
    from .columns.plans import Plan
    from .syntax import Node

_LONGEST_INTERNED_CHARS = 500_000
_FORMULA_STEPS = range(8, 64)
"""Less is quickly done again, and more takes long to look through."""


@dataclass(frozen=True, slots=True)
class References:
    """What a value depends on. Names are in lower case."""

    my: frozenset[str] = frozenset()
    target: frozenset[str] = frozenset()
    unscoped: frozenset[str] = frozenset()
    volatile: bool = False
    """The value may change although no ad does, as with time() and random()."""
    dynamic: bool = False
    """Further names are computed during evaluation, as in eval(strcat(...)) or TARGET[name]."""
    random: bool = False
    """It may differ even between evaluations at one moment, as with random() but not time()."""
    functions: frozenset[str] = frozenset()
    """Those that are called, whether or not they exist."""
    scopes: frozenset[str] = frozenset()
    """Words such as `parent` in `parent.x`, for which an attribute of that name would stand."""

    def __or__(self, other: References) -> References:
        return References(*[getattr(self, name) | getattr(other, name) for name in self.__slots__])


class Expr:
    """An expression in new syntax. One that does not parse evaluates to ERROR."""

    __slots__ = ("__weakref__", "_references", "_text", "_tree", "compiled", "cost", "plan")

    _text: str
    _tree: Node | None
    _references: References | None
    compiled: Compiled | None
    cost: int
    plan: Plan | None
    """Like `compiled`, for many ads at once."""

    def __new__(cls, text: str) -> Expr:
        expr = _interned.recent.get(text)
        if expr is None:
            return _interned.add(text) if len(text) < _LONGEST_INTERNED_CHARS else _made(text)
        return expr

    @classmethod
    def from_tree(cls, tree: Node) -> Expr:
        from .printer import NEW_SYNTAX

        expr = cls(NEW_SYNTAX.text(tree))
        expr._tree = expr._tree or tree
        return expr

    @property
    def text(self) -> str:
        return self._text

    @property
    def tree(self) -> Node:
        """The syntax tree. Raises InputError if the text does not parse."""
        if self._tree is None:
            from .parser import parse_tree

            self._tree = parse_tree(self._text)
        return self._tree

    def check(self) -> None:
        """Raise InputError if the text does not parse."""
        _ = self.tree

    def evaluate(
        self, my: ClassAd | None = None, target: ClassAd | None = None, *, now: float | None = None
    ) -> Value:
        """The value in `my` against `target`. time() sees `now`, or else the wall clock."""
        if my is None:
            from .ad import ClassAd

            my = ClassAd()
        return evaluate(self.compiled or self.compile(), my, target, now, self.cost)

    def compile(self) -> Compiled:
        """Set `compiled`, and `cost`: the steps that one evaluation of it is charged."""
        from .compiler import compile_tree
        from .syntax import Call, Literal, walk

        compiled: Compiled
        try:
            compiled, kinds = compile_tree(self.tree), list(map(type, walk(self.tree)))
        except InputError:
            compiled, kinds = _unparsable, [Literal]
        self.cost = len(kinds) + len(self._text) // CHARS_PER_STEP
        if self.cost in _FORMULA_STEPS and Call in kinds:
            from .remembering import remembering

            compiled = remembering(compiled, self.references())
        self.compiled = compiled
        return compiled

    def references(self) -> References:
        if self._references is None:
            from .references import tree_references

            try:
                self._references = tree_references(self.tree)
            except InputError:
                self._references = References()
        return self._references

    def clauses(self) -> list[Expr]:
        """The terms of the top-level `&&`."""
        from .syntax import clauses

        try:
            return [Expr.from_tree(clause) for clause in clauses(self.tree)]
        except InputError:
            return [self]

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Expr) and self._text == other._text)

    def __hash__(self) -> int:
        return hash(self._text)

    def __reduce__(self) -> tuple[type[Expr], tuple[str]]:
        return Expr, (self._text,)

    def __repr__(self) -> str:
        return f"Expr({self._text!r})"

    def __str__(self) -> str:
        return self._text


def _made(text: str) -> Expr:
    expr = object.__new__(Expr)
    expr._text = text
    expr._tree = expr._references = expr.compiled = expr.plan = None
    return expr


# A character takes about 70 bytes once it is parsed and compiled.
_interned = Interned(_made, lambda text: len(text) + 20, room=40_000)


def _unparsable(scope: Scope) -> Special:
    return ERROR
