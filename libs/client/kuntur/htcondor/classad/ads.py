"""ClassAd and ExprTree, and the Python values that go into them and come out."""

import numbers
from collections.abc import Iterable, Iterator, Mapping, MutableMapping
from datetime import UTC, datetime
from enum import IntEnum
from typing import Any, ClassVar, Self

import kuntur_classad as core
from kuntur.htcondor.classad.partial import flattened, references
from kuntur.htcondor.classad.printing import IndentingPrinter, in_order
from kuntur.htcondor.errors import ClassAdParseError, Partial, translated
from kuntur_classad.limits import MAX_INTEGER, MIN_INTEGER
from kuntur_classad.printer import CONVERSION
from kuntur_classad.syntax import Call, List, Literal, Node, Record
from kuntur_classad.text import record_to_ad, to_tree, tree_to_stored
from kuntur_classad.values import from_bytes


class Value(IntEnum):
    Error = 1
    Undefined = 2


class ExprTree(Partial):
    """An expression. It belongs to no ad: `eval` is told where to look names up."""

    _lacking: ClassVar = {"and_ or_ is_ isnt_ sameAs": "use the expressions' text, and =="}

    def __init__(self, expr: "str | ExprTree | None" = None) -> None:
        with translated(ClassAdParseError):
            self._tree: Node = core.parse_expr("undefined" if expr is None else str(expr)).tree

    @classmethod
    def _of(cls, tree: Node) -> Self:
        expr = cls.__new__(cls)
        expr._tree = tree
        return expr

    def eval(self, scope: "ClassAd | None" = None, target: "ClassAd | None" = None) -> Any:
        return _evaluated(self._value(scope, target))

    def simplify(
        self, scope: "ClassAd | None" = None, target: "ClassAd | None" = None
    ) -> "ExprTree":
        """Its value, as an expression."""
        return self._of(to_tree(self._value(scope, target)))

    def _value(self, scope: "ClassAd | None", target: "ClassAd | None") -> core.Value:
        my, other = (None if ad is None else _core_ad(ad) for ad in (scope, target))
        return core.Expr.from_tree(self._tree).evaluate(my, other)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ExprTree) and repr(self) == repr(other)

    def __repr__(self) -> str:
        return CONVERSION.text(self._tree)

    def __str__(self) -> str:
        return IndentingPrinter().text(self._tree)

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (core.Expr.from_tree(self._tree).text,)


class ClassAd(MutableMapping[str, Any]):
    """Names match in any case. A literal reads as a Python value, and all else as an ExprTree."""

    def __init__(self, input: str | Mapping[str, Any] | None = None) -> None:
        self._ad = core.ClassAd()
        if isinstance(input, str):
            if not isinstance(tree := ExprTree(input)._tree, Record):
                raise ClassAdParseError("an ad is written as '[ Name = value; ... ]'")
            self._ad = record_to_ad(tree)
        elif isinstance(input, Mapping):
            self.update(input)
        elif input is not None:
            raise TypeError(f"an ad is made from a string or a dict, not {type(input).__name__}")

    @classmethod
    def _of(cls, ad: core.ClassAd) -> Self:
        """Takes `ad` as its own."""
        wrapped = cls.__new__(cls)
        wrapped._ad = ad
        return wrapped

    def __getitem__(self, key: str) -> Any:
        stored = self._ad[_name(key)]
        return _written(to_tree(stored)) if isinstance(stored, core.Expr) else stored

    def __setitem__(self, key: str, value: Any) -> None:
        self._ad[_name(key)] = tree_to_stored(_tree(value))

    def __delitem__(self, key: str) -> None:
        del self._ad[_name(key)]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._ad, key=in_order))

    def __len__(self) -> int:
        return len(self._ad)

    def lookup(self, attr: str) -> ExprTree:
        """The attribute as an expression, even if it is a literal."""
        return ExprTree._of(to_tree(self._ad[_name(attr)]))

    def eval(self, attr: str) -> Any:
        if _name(attr) not in self._ad:
            raise KeyError(attr)
        return _evaluated(self._ad.evaluate(attr))

    def matches(self, ad: "ClassAd") -> bool:
        """Whether the Requirements of `ad` are true of this one."""
        return core.is_true(_core_ad(ad).evaluate("Requirements", self._ad))

    def symmetricMatch(self, ad: "ClassAd") -> bool:
        return core.matches(self._ad, _core_ad(ad))

    def internalRefs(self, expr: ExprTree) -> list[str]:
        return references(self._ad, _core_tree(expr))[0]

    def externalRefs(self, expr: ExprTree) -> list[str]:
        return references(self._ad, _core_tree(expr))[1]

    def flatten(self, expr: ExprTree) -> Any:
        """Evaluates the parts of `expr` that need nothing but this ad."""
        return _written(flattened(self._ad, _core_tree(expr)))

    def printOld(self) -> str:
        one_each = (core.ClassAd({name: self._ad[name]}) for name in self)
        return core.format_ads(one_each, "long").replace("\n\n", "\n") or "\n"

    def printJson(self) -> str:
        return core.format_ads([self._ad], "json").removeprefix("[\n").removesuffix("\n]\n")

    formatOld = printOld
    formatJson = printJson

    def __eq__(self, other: object) -> bool:
        return self._ad == other._ad if isinstance(other, ClassAd) else NotImplemented

    def __repr__(self) -> str:
        return CONVERSION.text(to_tree(self._ad))

    def __str__(self) -> str:
        return IndentingPrinter().text(to_tree(self._ad))

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        return type(self), (core.unparse(self._ad),)


def _name(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError(f"an attribute's name is a string, not {type(key).__name__}")
    return key


def _core_ad(ad: object) -> core.ClassAd:
    if not isinstance(ad, ClassAd):
        raise TypeError(f"expected a ClassAd, not {type(ad).__name__}")
    return ad._ad


def _core_tree(expr: object) -> Node:
    if not isinstance(expr, ExprTree):
        raise TypeError(f"expected an ExprTree, not {type(expr).__name__}")
    return expr._tree


def _tree(value: object) -> Node:
    match value:
        case None | Value():
            return Literal(core.ERROR if value is Value.Error else core.UNDEFINED)
        case bool() | str():
            return Literal(value)
        case bytes():
            return Literal(from_bytes(value))
        case numbers.Integral():
            if not MIN_INTEGER <= int(value) <= MAX_INTEGER:
                raise OverflowError("an integer in an ad must fit in 64 bits")
            return Literal(int(value))
        case numbers.Real():
            return Literal(float(value))
        case datetime():
            return to_tree(core.AbsTime(int(value.timestamp())))
        case ExprTree():
            return value._tree
        case Mapping():
            return Record(tuple((_name(name), _tree(each)) for name, each in value.items()))
        case Iterable():
            return List(tuple(map(_tree, value)))
    raise TypeError(f"an ad cannot hold a {type(value).__name__}")


def _written(tree: Node) -> object:
    match tree:
        case Literal(value):
            return _evaluated(value)
        case List(items):
            return list(map(_written, items))
        case Record():
            return ClassAd._of(record_to_ad(tree))
        case Call(name, (Literal(str()),)) if name.lower() in ("abstime", "reltime"):
            return ExprTree._of(tree).eval()
    return ExprTree._of(tree)


def _evaluated(value: core.Value) -> object:
    if value is core.UNDEFINED or value is core.ERROR:
        return Value.Error if value is core.ERROR else Value.Undefined
    if isinstance(value, list):
        return list(map(_evaluated, value))
    if isinstance(value, core.ClassAd):
        return ClassAd._of(value.copy())
    if isinstance(value, core.AbsTime):
        return datetime.fromtimestamp(value.seconds, UTC)
    return value.seconds if isinstance(value, core.RelTime) else value
