"""What an ad can and cannot tell about an expression."""

from collections.abc import Iterator
from dataclasses import fields, replace
from typing import Any

from kuntur_classad import ClassAd, Expr
from kuntur_classad.syntax import Name, Node, Record, Select, attribute_of, children
from kuntur_classad.text import to_tree
from kuntur_classad.values import fold_case


def references(ad: ClassAd, tree: Node) -> tuple[list[str], list[str]]:
    """The names that the ad has, and those that it lacks, as they are spelt, at any remove."""
    inner: dict[str, str] = {}
    outer: dict[str, str] = {}
    pending = [tree]
    while pending:
        for name in _names(pending.pop()):
            if (stored := ad.get(name)) is None:
                outer.setdefault(fold_case(name), name)
            elif fold_case(name) not in inner:
                inner[fold_case(name)] = name
                pending.append(to_tree(stored))
    return [inner[key] for key in sorted(inner)], [outer[key] for key in sorted(outer)]


def flattened(ad: ClassAd, tree: Node) -> Node:
    """With its value in place of each part that needs nothing but the ad."""
    if not references(ad, tree)[1]:
        return to_tree(Expr.from_tree(tree).evaluate(ad))
    if attribute_of(tree) or isinstance(tree, Record):
        return tree
    parts = children(tree)

    def rebuilt(part: Any) -> Any:
        if isinstance(part, tuple):
            return tuple(map(rebuilt, part))
        return flattened(ad, part) if part in parts else part

    return replace(tree, **{f.name: rebuilt(getattr(tree, f.name)) for f in fields(tree)})


def _names(node: Node) -> Iterator[str]:
    match node:
        case Name(name):
            yield name
        case Select(Name(scope), name) if attribute_of(node):
            yield name if scope.lower() == "my" else f"{scope}.{name}"
        case _:
            own = {fold_case(n) for n, _ in node.attributes} if isinstance(node, Record) else ()
            for child in children(node):
                yield from (name for name in _names(child) if fold_case(name) not in own)
