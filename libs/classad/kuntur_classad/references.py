"""Which attributes an expression reads, found without evaluating it."""

from collections.abc import Iterable

from .ad import ClassAd
from .expr import Expr, References
from .functions.registry import find_function
from .scope import SCOPE_WORDS
from .syntax import Call, Literal, Name, Node, Record, Select, Subscript, attribute_of, children
from .values import fold_case


class _Finder:
    def __init__(self) -> None:
        self.my: set[str] = set()
        self.target: set[str] = set()
        self.unscoped: set[str] = set()
        self.functions: set[str] = set()
        self.scopes: set[str] = set()
        self.volatile = self.dynamic = self.random = False

    def visit(self, node: Node, local: frozenset[str]) -> None:
        """`local` holds the names that enclosing nested ads define."""
        match node:
            case Name(name, absolute):
                key = fold_case(name)
                if key in SCOPE_WORDS:
                    self.dynamic = True
                elif absolute:
                    self._note(self.my, key)
                elif key not in local:
                    self._note(self.unscoped, key)
                return
            case Select(Name(word), name) | Subscript(Name(word), Literal(str(name))) if (
                word.lower() in SCOPE_WORDS
            ):
                other = word.lower() in ("target", "other")
                self._note(self.target if other else self.my, fold_case(name))
                if attribute_of(node) is None:
                    self.scopes.add(word.lower())
                return
            case Select(_, name):
                # A name that a nested ad lacks is looked for in the ads around it.
                self._note(self.unscoped, fold_case(name))
            case Record(attributes):
                local |= {fold_case(name) for name, _ in attributes}
            case Call(name, (Literal(str(text)),)) if name.lower() == "eval":
                self.merge(Expr(text).references())
            case Call(name) if name.lower() == "eval":
                self.dynamic = self.volatile = self.random = True
            case Call(name, arguments):
                self.functions.add(name.lower())
                function = find_function(name)
                self.volatile |= function is not None and len(arguments) in function.volatile
                self.random |= function is not None and function.random
        for child in children(node):
            self.visit(child, local)

    def _note(self, names: set[str], key: str) -> None:
        names.add(key)
        self.volatile |= key == "currenttime"
        self.dynamic |= key in SCOPE_WORDS

    def merge(self, found: References) -> None:
        self.my |= found.my
        self.target |= found.target
        self.unscoped |= found.unscoped
        self.functions |= found.functions
        self.scopes |= found.scopes
        self.volatile |= found.volatile
        self.dynamic |= found.dynamic
        self.random |= found.random

    def result(self) -> References:
        my, target, unscoped = map(frozenset[str], (self.my, self.target, self.unscoped))
        return References(
            my,
            target,
            unscoped,
            self.volatile,
            self.dynamic,
            self.random,
            frozenset(self.functions),
            frozenset(self.scopes),
        )


def tree_references(tree: Node) -> References:
    finder = _Finder()
    finder.visit(tree, frozenset())
    return finder.result()


def ad_references(ad: ClassAd, names: Iterable[str]) -> References:
    """Where names are computed (`dynamic`), `my` holds every name in the ad."""
    total = _Finder()
    my: set[str] = set()
    pending = set(map(fold_case, names))
    while pending:
        key = pending.pop()
        my.add(key)
        stored = ad.lookup(key)
        if isinstance(stored, Expr):
            found = stored.references()
            if found.dynamic and not total.dynamic:
                pending |= set(map(fold_case, ad)) - my
            pending |= (found.my | found.unscoped) - my
            total.merge(found)
    total.my = my
    total.target.update(key for key in total.unscoped if ad.lookup(key) is None)
    return total.result()
