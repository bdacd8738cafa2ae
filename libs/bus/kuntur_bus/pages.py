"""Answering a query a page at a time, so that a long one holds up nothing else."""

import re
from collections.abc import Iterable
from typing import Protocol

from kuntur_bus import clock
from kuntur_bus.errors import RefusedError
from kuntur_classad import ClassAd, Expr, InputError, Stored, is_true, parse_expr
from kuntur_proto.commands import AdPage
from kuntur_proto.reasons import clip
from kuntur_proto.wire import Refusal

PAGE_S = 0.05
PAGE_BYTES = 4 << 20
MAX_EXPRESSION_CHARS = 500_000

_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_NUMBERS = frozenset({bool, int, float})


class Query(Protocol):
    @property
    def projection(self) -> tuple[str, ...] | None: ...
    @property
    def limit(self) -> int | None: ...


def check_length(what: str, text: str) -> None:
    """A service parses an expression in one go. Strings are quick to read."""
    if len(text) > MAX_EXPRESSION_CHARS:
        chars = len(_STRING.sub('""', text))
        if chars > MAX_EXPRESSION_CHARS:
            reason = (
                f"{what} has {chars:,} characters outside its strings, "
                f"and the limit is {MAX_EXPRESSION_CHARS:,}"
            )
            hint = 'put many names into one string, as in stringListMember(Machine, "a, b")'
            raise RefusedError(Refusal(clip(reason), hint))


def parse_constraint(text: str | None) -> Expr | None:
    check_length("the constraint", text or "")
    try:
        return None if text is None else parse_expr(text)
    except InputError as error:
        raise RefusedError(Refusal(clip(f"the constraint does not parse: {error}"))) from None


def bad_cursor(cursor: str) -> RefusedError:
    reason = f"{cursor[:100]!r} is not a cursor"
    return RefusedError(Refusal(reason, "give a cursor exactly as an earlier answer gave it"))


def numeric_cursor(cursor: str | None, start: int) -> int:
    """The number that a cursor holds, and `start` for a query without one."""
    if cursor is None:
        return start
    if not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
        raise bad_cursor(cursor)
    return int(cursor)


def fill_page(
    candidates: Iterable[tuple[object, ClassAd | None]],
    constraint: Expr | None,
    query: Query,
    *,
    past_limit: bool = False,
    at: float | None = None,
) -> AdPage:
    """Each candidate comes with what, as text, is the cursor that resumes after it. One without
    an ad is only a place at which to pause. With `past_limit`, a full page has a cursor too.
    `at` is the time that the constraint sees, if that is not now.
    """
    ads: list[ClassAd] = []
    size, last = 0, None
    now = clock.now()
    at = now.wall if at is None else at
    for cursor, ad in candidates:
        if len(ads) == query.limit:
            return AdPage(ads, str(last) if past_limit and ads else None)
        last = cursor
        if ad is not None and (constraint is None or is_true(constraint.evaluate(ad, now=at))):
            ads.append(ad.copy() if query.projection is None else ad.project(query.projection))
            size += ad_bytes(ads[-1])
        if size > PAGE_BYTES or clock.monotonic() > now.mono + PAGE_S:
            return AdPage(ads, None if len(ads) == query.limit and not past_limit else str(cursor))
    return AdPage(ads)


def ad_bytes(ad: ClassAd) -> int:
    """About the size of the ad as text."""
    pairs = ad.items()
    return sum([len(name) + (8 if type(it) in _NUMBERS else value_bytes(it)) for name, it in pairs])


def value_bytes(value: Stored | None) -> int:
    text = value.text if type(value) is Expr else value
    if type(text) is not str:
        return 8
    return len(text) if text.isascii() else len(text.encode(errors="surrogateescape"))
