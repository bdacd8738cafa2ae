"""The names of an ad's attributes, held once for all the ads that have the same ones."""

from __future__ import annotations

from .values import fold_case

# The table is emptied when full. Ads keep their own layouts alive, so only sharing is lost.
_SHARED_CHARS = 4_000_000
_NAME_CHARS = 20
_shared: dict[tuple[str, ...], Layout] = {}
_shared_chars = 0


class Layout:
    """Names as spelt, and the position of each by its lower case. A shared one never changes."""

    __slots__ = ("names", "positions", "shared")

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
    global _shared_chars
    layout = _shared.get(names)
    if layout is None:
        if not all(isinstance(name, str) and name for name in names):
            raise ValueError("an attribute's name must be a string, and not empty")
        layout = Layout(list(names), shared=True)
        _shared_chars += sum(map(len, names)) + _NAME_CHARS * len(names)
        if _shared_chars > _SHARED_CHARS:
            _shared.clear()
            _shared_chars = 0
        else:
            _shared[names] = layout
    return layout
