"""Filling a column of a long listing, in which most ads are like their neighbours."""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from kuntur_classad import ClassAd, Expr
from kuntur_classad.table import column_of, varies

T = TypeVar("T")


def for_each(ads: Sequence[ClassAd], reads: Iterable[str], cell: Callable[[ClassAd], T]) -> list[T]:
    """`cell` of each ad, worked out once for those that agree in all that it `reads`."""
    if not ads:
        return []
    inputs: list[Iterable[object]] = []
    for name in reads:
        values = column_of(ads, name)
        kinds = set(map(type, values))
        if Expr in kinds:  # It may read anything.
            return list(map(cell, ads))
        if varies(values):
            inputs += [values, map(type, values)] if len(kinds) > 1 else [values]
    if not inputs:
        return [cell(ads[0])] * len(ads)
    looks = list(inputs[0] if len(inputs) == 1 else zip(*inputs, strict=True))
    examples = dict(zip(looks, range(len(ads)), strict=True))
    if len(examples) == len(ads):
        return list(map(cell, ads))
    made = {look: cell(ads[index]) for look, index in examples.items()}
    return list(map(made.__getitem__, looks))


def values_of(ads: Sequence[ClassAd], name: str, show: Callable[[ClassAd], str]) -> list[str]:
    """`show` reads only this attribute, and gives an integer as its digits."""
    values = column_of(ads, name)
    if set(map(type, values)) != {int}:
        return for_each(ads, [name], show)
    if values[0] == values[-1] and values.count(values[0]) == len(values):
        return [str(values[0])] * len(values)
    return list(map(repr, values))
