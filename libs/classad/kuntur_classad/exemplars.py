"""Loading a large ad as a copy of an earlier one, with the few values in which it differs."""

from __future__ import annotations

from itertools import compress, count
from operator import ne
from typing import TYPE_CHECKING, Any, NamedTuple

from .layout import Layout
from .plain import LONGEST_SHARED, load_values

if TYPE_CHECKING:
    from .ad import Stored

_LARGE = range(32, 1000)
_MOST_KEPT = 64
_UNLIKE_ANY = object()


class _Exemplar(NamedTuple):
    kinds: list[type]
    plain: list[object]
    loaded: list[Stored | None]


_exemplars: dict[Layout, list[_Exemplar]] = {}


def load_like_others(layout: Layout, values: list[Any]) -> list[Stored | None]:
    """What `load_values` gives."""
    names = layout.names
    if len(names) not in _LARGE:
        return load_values(names, values)
    kinds = list(map(type, values))  # 1, 1.0 and true are equal to Python.
    for exemplar in _exemplars.get(layout, ()):
        if exemplar.kinds == kinds:
            loaded = exemplar.loaded.copy()
            others = list(compress(count(), map(ne, values, exemplar.plain)))
            own = load_values([names[at] for at in others], [values[at] for at in others])
            for at, value in zip(others, own, strict=True):
                loaded[at] = value
            return loaded
    loaded = load_values(names, values)
    if sum(map(len, list(_exemplars.values()))) >= _MOST_KEPT:
        _exemplars.clear()
    plain = list(map(_to_compare, values))
    kept = [None if it is _UNLIKE_ANY else value for it, value in zip(plain, loaded, strict=True)]
    _exemplars.setdefault(layout, []).append(_Exemplar(kinds, plain, kept))
    return loaded


def _to_compare(value: Any) -> object:
    """What is long is not kept alive, and -0.0 is equal to 0.0."""
    if isinstance(value, (list, tuple)):
        return _UNLIKE_ANY if len(value[0]) > LONGEST_SHARED else value[:]
    if isinstance(value, str):
        return _UNLIKE_ANY if len(value) > LONGEST_SHARED else value
    return _UNLIKE_ANY if isinstance(value, float) and not value else value
