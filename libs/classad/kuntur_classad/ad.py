"""The ad: a case-insensitive mapping of names to literals and expressions."""

from __future__ import annotations

import math
from collections.abc import ItemsView, Iterable, Iterator, Mapping, MutableMapping
from typing import Any, TypeAlias

from .exemplars import load_like_others
from .expr import Expr, References
from .layout import EMPTY_LAYOUT, Layout, layout_of_lines, shared_layout
from .plain import Plain, plain_value
from .scope import Operand, Scope, evaluate
from .values import UNDEFINED, AbsTime, RelTime, Special, fold_case

Stored: TypeAlias = bool | int | float | str | Expr

_FEW_NAMES = 8
_NUMBER_TYPES = frozenset({bool, int, float})
_STORED_TYPES = _NUMBER_TYPES | {str, Expr}


class ClassAd(MutableMapping[str, Stored]):
    """Attributes by name. Reads fall through to `parent`; writes and deletions stay here."""

    # Ads with the same names share one layout, so that each costs little more than its values.
    # A value of None is an attribute that this ad lacks, whether or not its parent has it.
    __slots__ = ("_layout", "_values", "parent")

    def __init__(
        self, attributes: Mapping[str, Stored] | None = None, parent: ClassAd | None = None
    ) -> None:
        self.parent = parent
        self._layout = EMPTY_LAYOUT
        self._values: list[Stored | None] = []
        if attributes:
            flat = attributes
            if type(flat) is not dict and isinstance(flat, ClassAd):  # The latter test is slow.
                flat = flat._flat()
            layout = shared_layout(tuple(flat))
            if layout.distinct and _STORED_TYPES.issuperset(map(type, flat.values())):
                self._layout, self._values = layout, list(flat.values())
            else:
                self.update(flat)

    @staticmethod
    def from_layout(
        layout: Layout, values: list[Stored | None], parent: ClassAd | None = None
    ) -> ClassAd:
        """An ad that takes `values` as its own, unchecked."""
        ad = ClassAd.__new__(ClassAd)
        ad._layout, ad._values, ad.parent = layout, values, parent
        return ad

    @staticmethod
    def from_plain(obj: object) -> ClassAd:
        """The ad that `to_plain` or `PackedAd.pack` gave. Raises ValueError for anything else;
        parses nothing."""
        if isinstance(obj, dict):
            layout, values = shared_layout(tuple(obj)), list(obj.values())
        elif isinstance(obj, list) and list(map(type, obj)) == [str, list]:
            layout, values = layout_of_lines(obj[0]), obj[1]
            if len(values) != len(layout.names):
                raise ValueError(f"an ad has {len(layout.names)} names and {len(values)} values")
        else:
            raise ValueError(f"an ad must be a map or [names, values], not {type(obj).__name__}")
        if not layout.distinct:
            raise ValueError("an ad has the same name twice, in different case")
        return ClassAd.from_layout(layout, load_like_others(layout, values))

    def to_plain(self) -> dict[str, Plain]:
        """The wire form: literals as themselves, and an expression as its text in a 1-tuple."""
        return {
            name: value  # type: ignore[misc]
            if type(value) in _NUMBER_TYPES or (type(value) is str and value.isascii())
            else plain_value(value)
            for name, value in (self._own() if self.parent is None else self._flat().items())
            if value is not None
        }

    def lookup(self, key: str) -> Stored | None:
        """The attribute whose name in lower case is `key`: `get` without the case folding."""
        position = self._layout.positions.get(key)
        if position is not None:
            return self._values[position]
        return None if self.parent is None else self.parent.lookup(key)

    def __getitem__(self, name: str) -> Stored:
        stored = self.lookup(fold_case(name))
        if stored is None:
            raise KeyError(name)
        return stored

    def get(self, name: str, default: Any = None, /) -> Stored | Any:
        stored = self.lookup(name.lower() if name.isascii() else fold_case(name))
        return default if stored is None else stored

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self.lookup(fold_case(name)) is not None

    def __setitem__(self, name: str, stored: Stored) -> None:
        self._put(name, stored if type(stored) in _STORED_TYPES else _exact(name, stored))

    def __delitem__(self, name: str) -> None:
        if name not in self:
            raise KeyError(name)
        self._put(name, None)

    def _put(self, name: str, stored: Stored | None) -> None:
        key = fold_case(name)
        position = self._layout.positions.get(key)
        if position is None:
            self._drop_gaps()
            self._layout = self._layout.with_name(key, name)
            self._values.append(stored)
            return
        if self._values[position] is None and self._layout.names[position] != name:
            self._layout = self._layout.with_name(key, name)
        self._values[position] = stored

    def _drop_gaps(self) -> None:
        """Keep an ad whose names come and go from growing for ever."""
        size = len(self._values)
        if size and size % 256 == 0 and self.parent is None and None in self._values:
            flat = self._flat()
            self._layout, self._values = Layout(list(flat)), list(flat.values())

    def _own(self) -> Iterator[tuple[str, Stored | None]]:
        return zip(self._layout.names, self._values, strict=True)

    def _flat(self) -> dict[str, Stored]:
        if self.parent is None:
            return {name: stored for name, stored in self._own() if stored is not None}
        flat, names, positions = (
            self.parent._flat(),
            self._layout.names.copy(),
            self._layout.positions,
        )
        above: ClassAd | None = self.parent
        while above is not None:
            for key in positions.keys() & above._layout.positions.keys():
                if inherited := self.parent._entry(key):
                    names[positions[key]] = inherited[0]
            above = above.parent
        for name, stored in zip(names, self._values, strict=True):
            if stored is None:
                flat.pop(name, None)
            else:
                flat[name] = stored
        return flat

    def _entry(self, key: str) -> tuple[str, Stored] | None:
        """An attribute's name and value. The parent's spelling stands."""
        inherited = None if self.parent is None else self.parent._entry(key)
        position = self._layout.positions.get(key)
        if position is None:
            return inherited
        if (stored := self._values[position]) is None:
            return None
        return inherited[0] if inherited else self._layout.names[position], stored

    def __iter__(self) -> Iterator[str]:
        return iter(self._flat())

    def __len__(self) -> int:
        return len(self._flat())

    def items(self) -> ItemsView[str, Stored]:
        return self._flat().items()

    def __eq__(self, other: object) -> bool:
        """Equal ads have the same names in any case, and values of the same type and text."""
        if not isinstance(other, Mapping):
            return NotImplemented
        return len(self) == len(other) and all(
            name in self and _same(self[name], stored) for name, stored in other.items()
        )

    def __repr__(self) -> str:
        return f"ClassAd({self._flat()!r})"

    def __reduce__(self) -> tuple[type[ClassAd], tuple[dict[str, Stored]]]:
        return ClassAd, (self._flat(),)

    def copy(self) -> ClassAd:
        """A flat copy: what came from the parent becomes the copy's own."""
        if self.parent is None and self._layout.shared:
            return ClassAd.from_layout(self._layout, self._values.copy())
        if self.parent is None or len(self._values) > _FEW_NAMES:
            return ClassAd(self)
        flat = self.parent.copy()
        for name, stored in self._own():
            flat._put(name, stored)
        flat.share_layout()
        return flat

    def share_layout(self) -> None:
        """For an ad that is kept for long. One that has gained a name has a layout of its own."""
        if not self._layout.shared:
            self._layout = shared_layout(tuple(self._layout.names))

    def own_names(self) -> Iterator[str]:
        """Those that this ad does not leave to its parent: it has them, or has deleted them."""
        return iter(self._layout.names)

    def with_parent(self, parent: ClassAd) -> ClassAd:
        """A copy of what is this ad's own, as the child of another."""
        layout = self._layout if self._layout.shared else Layout(self._layout.names.copy())
        return ClassAd.from_layout(layout, self._values.copy(), parent)

    def project(self, names: Iterable[str]) -> ClassAd:
        """A flat ad of those of `names` that this one has, spelt as they are here."""
        kept: dict[str, Stored | None] = {}
        for key in map(fold_case, names):
            if found := self._entry(key):
                kept[found[0]] = found[1]
        return ClassAd.from_layout(shared_layout(tuple(kept)), list(kept.values()))

    def expressions(self) -> dict[str, Expr]:
        """The attributes that are no literals."""
        pairs = self.items() if self.parent is not None else self._own()
        return {name: stored for name, stored in pairs if type(stored) is Expr}

    def references(self, names: Iterable[str]) -> References:
        """Every name that evaluating `names` may look up: here (`my`) and in the other ad."""
        from .references import ad_references

        return ad_references(self, names)

    def evaluate(
        self, name: str, target: ClassAd | None = None, *, now: float | None = None
    ) -> Value:
        stored = self.lookup(name.lower() if name.isascii() else fold_case(name))
        if isinstance(stored, Expr):
            return evaluate(stored.compiled or stored.compile(), self, target, now, stored.cost)
        return UNDEFINED if stored is None else stored

    def string(
        self,
        name: str,
        default: str = "",
        *,
        target: ClassAd | None = None,
        now: float | None = None,
    ) -> str:
        value = self.evaluate(name, target, now=now)
        return value if isinstance(value, str) else default

    def integer(
        self,
        name: str,
        default: int = 0,
        *,
        target: ClassAd | None = None,
        now: float | None = None,
    ) -> int:
        """A number or boolean, cut towards zero."""
        value = self.evaluate(name, target, now=now)
        if type(value) is int:
            return value
        return int(value) if isinstance(value, (int, float)) and math.isfinite(value) else default

    def real(
        self,
        name: str,
        default: float = 0.0,
        *,
        target: ClassAd | None = None,
        now: float | None = None,
    ) -> float:
        value = self.evaluate(name, target, now=now)
        return float(value) if isinstance(value, (int, float)) else default

    def boolean(
        self,
        name: str,
        default: bool = False,
        *,
        target: ClassAd | None = None,
        now: float | None = None,
    ) -> bool:
        value = self.evaluate(name, target, now=now)
        return value != 0 if isinstance(value, (int, float)) else default


Value: TypeAlias = Special | bool | int | float | str | list["Value"] | ClassAd | AbsTime | RelTime


class PackedAd(ClassAd):
    """One that travels with its names in one text, which a reader of many has seen before."""

    __slots__ = ()

    def __init__(self, ad: ClassAd) -> None:
        ad.share_layout()
        flat = ad.copy()
        self._layout, self._values, self.parent = flat._layout, flat._values, None

    def pack(self) -> list[object] | dict[str, Plain]:
        """The names, a line each, and the values. An ad that this cannot hold goes as a map."""
        lines = "\n".join(self._layout.names)
        values = [
            value
            if (kind := type(value)) in _NUMBER_TYPES or (kind is str and str.isascii(value))  # type: ignore[arg-type]
            else plain_value(value)
            for value in self._values
            if value is not None
        ]
        is_whole = len(values) == len(self._values) == lines.count("\n") + 1
        return [lines, values] if is_whole and self.parent is None else self.to_plain()


class NestedAd(ClassAd):
    """An ad that an evaluation returned. Its attributes still see the ads around it."""

    __slots__ = ("_home",)

    def __init__(self, home: Scope) -> None:
        super().__init__(home.ad)
        self._home = home

    def evaluate(
        self, name: str, target: ClassAd | None = None, *, now: float | None = None
    ) -> Value:
        def moved(scope: Scope | None, fresh: Scope) -> Scope | None:
            if scope is None:
                return None
            ad = self if scope is self._home else scope.ad
            outer = moved(scope.outer, fresh)
            return Scope(ad, fresh.other, fresh.run, False, outer, scope.falls_back)

        def at_home(fresh: Scope) -> Operand:
            return (moved(self._home, fresh) or fresh).resolve(fold_case(name))

        if name not in self:
            return UNDEFINED
        return evaluate(at_home, self, self._home.other if target is None else target, now)


def _same(left: object, right: object) -> bool:
    return type(left) is type(right) and (left == right or (left != left and right != right))


def _exact(name: str, stored: object) -> Stored:
    """A member of an IntEnum or StrEnum as its value, since the evaluator goes by exact types."""
    if isinstance(stored, int):
        return int(stored)
    if isinstance(stored, float):
        return float(stored)
    if isinstance(stored, str):
        return str.__str__(stored)
    raise TypeError(f"{name}: an ad cannot store {type(stored).__name__}; use to_stored()")
