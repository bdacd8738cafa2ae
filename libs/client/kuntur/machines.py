"""Fetching no more of a pool's machines than it takes to check some jobs."""

import contextlib
from collections.abc import Callable, Sequence

from kuntur.errors import RefusedError, UnavailableError
from kuntur.link import Link
from kuntur_classad import ClassAd, Diagnostic
from kuntur_jobspec.checks.samples import UnsettledError
from kuntur_proto.ads import QueryAds
from kuntur_proto.sites import SLOTS_ONLY
from kuntur_proto.subjects import COLLECTOR

Check = Callable[[Sequence[ClassAd] | None, bool], list[Diagnostic]]
"""Takes machines, and whether they are only a sample."""

_MACHINES = f"{SLOTS_ONLY} && DynamicSlot =!= true"
_MOST_GUESSES = 8
_LONGEST_GUESS_CHARS = 100_000


async def first_sample(link: Link) -> list[ClassAd] | None:
    """The queue takes jobs without a collector, so its absence must not hold a submission up."""
    with contextlib.suppress(UnavailableError):
        return await _machines(link, _MACHINES, 1, sample=True)
    return None


async def check_with_machines(
    link: Link, sample: list[ClassAd] | None, check: Check
) -> list[Diagnostic]:
    """`sample` is what `first_sample` gave."""
    if sample is None:
        return check(None, False)
    try:
        tried: set[str] = set()
        while len(tried) < _MOST_GUESSES:
            try:
                return check(sample, True)
            except UnsettledError as doubt:
                guess = doubt.constraint
            if guess in tried or not (found := await _one_that_meets(link, guess)):
                break
            tried.add(guess)
            sample = [*sample, *found]
        return check(await _machines(link, _MACHINES, None), False)
    except UnavailableError:
        return check(None, False)


async def _one_that_meets(link: Link, guess: str) -> list[ClassAd]:
    if len(guess) <= _LONGEST_GUESS_CHARS:
        with contextlib.suppress(RefusedError):  # It may pass a limit that the job keeps to.
            return await _machines(link, f"{_MACHINES} && {guess}", 1)
    return []


async def _machines(
    link: Link, constraint: str, limit: int | None, sample: bool = False
) -> list[ClassAd]:
    query = QueryAds(my_type="Machine", constraint=constraint, limit=limit, sample=sample)
    return await link.pages(COLLECTOR, query, patience_s=0)
