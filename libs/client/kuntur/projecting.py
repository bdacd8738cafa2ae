"""Fetching no more of each ad than it takes to evaluate some of its attributes."""

from collections.abc import Awaitable, Callable, Sequence

from kuntur_classad import ClassAd, Expr
from kuntur_classad.table import column_of

Fetch = Callable[[Sequence[str] | None], Awaitable[Sequence[ClassAd]]]
"""Gets the selected ads with these attributes, or with all."""

_MAX_REFETCHES = 4


async def fetch_to_evaluate(fetch: Fetch, names: Sequence[str]) -> Sequence[ClassAd]:
    """The ads with these attributes, and with those that their expressions refer to."""
    wanted = {name.lower() for name in names}
    for _ in range(_MAX_REFETCHES):
        ads = await fetch(sorted(wanted))
        columns = (it for name in wanted if Expr in set(map(type, it := column_of(ads, name))))
        expressions = {value for values in columns for value in values if isinstance(value, Expr)}
        references = [expression.references() for expression in expressions]
        needed = {name for found in references for name in found.my | found.unscoped}
        if needed <= wanted:
            return ads
        wanted |= needed
    return await fetch(None)
