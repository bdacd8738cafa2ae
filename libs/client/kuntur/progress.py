"""How far some jobs have come: a bar on a terminal or in a notebook, plain lines anywhere else."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from kuntur_proto.commands import Tally

_LINE_INTERVAL_S = 2.0
_BAR_CHARS = 30

Show = Callable[[Tally], object]


def showing(progress: bool | Show) -> contextlib.AbstractContextManager[Show]:
    if callable(progress):
        return contextlib.nullcontext(progress)
    return show_progress() if progress else contextlib.nullcontext(lambda _: None)


def show_progress() -> contextlib.AbstractContextManager[Show]:
    if type(sys.stdout).__module__.startswith("ipykernel."):
        return _notebook_bar()
    return _bar() if sys.stdout.isatty() else _lines()


def _line(tally: Tally) -> str:
    return f"{tally.done}/{tally.total} done: {tally}"


@contextlib.contextmanager
def _lines() -> Iterator[Show]:
    """The first count, the last, and few enough between them for a log file."""
    unsaid, due = "", 0.0

    def show(tally: Tally) -> None:
        nonlocal unsaid, due
        unsaid = _line(tally)
        if time.monotonic() >= due:
            print(unsaid, flush=True)
            unsaid, due = "", time.monotonic() + _LINE_INTERVAL_S

    try:
        yield show
    finally:
        if unsaid:
            print(unsaid, flush=True)


@contextlib.contextmanager
def _notebook_bar() -> Iterator[Show]:
    """One line that is written over. Rich would need ipywidgets here."""
    width = 0

    def show(tally: Tally) -> None:
        nonlocal width
        filled = "\N{FULL BLOCK}" * (_BAR_CHARS * tally.done // tally.total)
        text = filled.ljust(_BAR_CHARS, "\N{LIGHT SHADE}") + " " + _line(tally)
        print(f"\r{text:<{width}}", end="", flush=True)
        width = len(text)

    try:
        yield show
    finally:
        if width:
            print()


@contextlib.contextmanager
def _bar() -> Iterator[Show]:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = BarColumn(_BAR_CHARS), MofNCompleteColumn(), TimeElapsedColumn()
    bar = Progress(*columns, "{task.description}")
    task = bar.add_task("")

    def show(tally: Tally) -> None:
        bar.update(task, completed=tally.done, total=tally.total, description=str(tally))
        bar.start()  # not sooner, so that an error about an id stands alone

    try:
        yield show
    finally:
        if bar.live.is_started:
            bar.stop()
