"""How far some jobs have come: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from kuntur_cli.output import say
from kuntur_cli.wording import breakdown
from kuntur_proto.commands import Tally

_LINE_INTERVAL_S = 2.0

Show = Callable[[Tally], None]


def show_progress() -> contextlib.AbstractContextManager[Show]:
    return _bar() if sys.stdout.isatty() else _lines()


def _describe(tally: Tally) -> tuple[int, int, str]:
    """The jobs that have ended, all the jobs, and their states in words."""
    ended = {"succeeded": tally.succeeded, "failed": tally.failed, "removed": tally.removed}
    states = ended | {"running": tally.running, "idle": tally.idle, "held": tally.held}
    return sum(ended.values()), sum(states.values()), breakdown(states)


@contextlib.contextmanager
def _lines() -> Iterator[Show]:
    """The first count, the last, and few enough between them for a log file."""
    unsaid, due = "", 0.0

    def show(tally: Tally) -> None:
        nonlocal unsaid, due
        unsaid = "{}/{} done: {}".format(*_describe(tally))
        if time.monotonic() >= due:
            say(unsaid)
            sys.stdout.flush()
            unsaid, due = "", time.monotonic() + _LINE_INTERVAL_S

    try:
        yield show
    finally:
        if unsaid:
            say(unsaid)
            sys.stdout.flush()


@contextlib.contextmanager
def _bar() -> Iterator[Show]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    bar = Progress(BarColumn(30), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}")
    task = bar.add_task("")

    def show(tally: Tally) -> None:
        ended, total, states = _describe(tally)
        bar.update(task, completed=ended, total=total, description=states)
        bar.start()  # not sooner, so that an error about an id stands alone

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
