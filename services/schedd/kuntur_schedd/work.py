"""Work that may be long, written as a generator that says where it can be interrupted.

It yields None where all else may go on for a while, and a function where that may run in a
thread; it is then sent the function's result. Either way, the queue may have changed afterwards.
"""

import itertools
from collections.abc import Callable, Generator, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")

Work = Generator[Callable[[], Any] | None, Any, T]

PART = 1000
"""The jobs that are dealt with between two interruptions."""


def finish(work: Work[T]) -> T:
    """In one go."""
    try:
        pause = next(work)
        while True:
            try:
                result = pause and pause()
            except Exception as error:
                pause = work.throw(error)
            else:
                pause = work.send(result)
    except StopIteration as done:
        outcome: T = done.value
        return outcome


def parts(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while part := list(itertools.islice(rest, PART)):
        yield part
