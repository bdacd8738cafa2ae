"""Ads and expressions as `str` shows them in HTCondor's bindings."""

from collections.abc import Callable, Iterable
from functools import partial

from kuntur_classad.printer import ConversionPrinter
from kuntur_classad.syntax import List, Node, Record
from kuntur_classad.values import fold_case


def in_order(name: str) -> tuple[int, str]:
    """HTCondor keeps an ad's names sorted so."""
    return len(name), fold_case(name)


class IndentingPrinter(ConversionPrinter):
    """Each member of a list or an ad has a line of its own."""

    def __init__(self) -> None:
        self._indent = 0

    def text(self, node: Node, at_least: int = 0) -> str:
        if isinstance(node, List):
            return self._block("{}", 3, ",", [partial(self.text, item) for item in node.items])
        return super().text(node, at_least)

    def record(self, node: Record) -> str:
        pairs = sorted(node.attributes, key=lambda pair: in_order(pair[0]))
        return self._block("[]", 4, "; ", [partial(self._attribute, *pair) for pair in pairs])

    def _attribute(self, name: str, value: Node) -> str:
        return f"{self.name(name)} = {self.text(value)}"

    def _block(
        self, brackets: str, step: int, separator: str, members: Iterable[Callable[[], str]]
    ) -> str:
        outer = "\n" + " " * (self._indent + step)
        self._indent += 2 * step
        inside = separator.join([outer + " " * step + member() for member in members])
        self._indent -= 2 * step
        return f"{outer}{brackets[0]}{inside}{outer}{brackets[1]}"
