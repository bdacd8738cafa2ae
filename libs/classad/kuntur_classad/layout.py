"""The names of an ad's attributes, held once for all the ads that have the same ones."""

from __future__ import annotations

from .interning import Interned
from .values import fold_case


class Layout:
    """Names as spelt, and the position of each by its lower case. A shared one never changes."""

    __slots__ = ("__weakref__", "names", "positions", "shared")

    def __init__(self, names: list[str], shared: bool = False) -> None:
        self.names = names
        self.positions = {fold_case(name): position for position, name in enumerate(names)}
        self.shared = shared

    @property
    def distinct(self) -> bool:
        return len(self.positions) == len(self.names)

    def with_name(self, key: str, name: str) -> Layout:
        """This layout, or a private copy of a shared one, with a name added or spelt anew."""
        if not name:
            raise ValueError("an attribute's name cannot be empty")
        layout = self
        if self.shared:
            layout = Layout([])
            layout.names, layout.positions = self.names.copy(), self.positions.copy()
        position = layout.positions.setdefault(key, len(layout.names))
        layout.names[position : position + 1] = [name]
        return layout


EMPTY_LAYOUT = Layout([], shared=True)


def shared_layout(names: tuple[str, ...]) -> Layout:
    """Raises ValueError unless every name is a string with something in it."""
    return _shared.recent.get(names) or _shared.add(names)


def layout_of_lines(lines: str) -> Layout:
    """Like `shared_layout`, for a name on each line."""
    return _by_lines.recent.get(lines) or _by_lines.add(lines)


def _made(names: tuple[str, ...]) -> Layout:
    if not all(isinstance(name, str) and name for name in names):
        raise ValueError("an attribute's name must be a string, and not empty")
    return Layout(list(names), shared=True)


def _bytes(names: tuple[str, ...]) -> int:
    return 2 * sum(map(len, names)) + 130 * len(names)


_shared = Interned(_made, _bytes, room=1 << 20)
_by_lines = Interned[str, Layout](
    lambda lines: shared_layout(tuple(lines.split("\n"))),
    lambda lines: 3 * len(lines) + 130 * (lines.count("\n") + 1),
    room=1 << 20,
)
