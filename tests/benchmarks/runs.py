"""Runs the trials, one system at a time, and outlives any that fails."""

import contextlib
import tempfile
import traceback
from collections import defaultdict
from pathlib import Path

from tests.benchmarks import rows
from tests.benchmarks.checks import NotDoneError
from tests.benchmarks.trials import TRIALS


class Run:
    """One trial of one system."""

    def __init__(self, system, names, fraction):
        self._system, self._names, self._fraction = system, names, fraction
        self._undo = contextlib.ExitStack()
        self.figures, self.failures = {}, {}
        """By the row's name and whose it is."""

    def perform(self, trial):
        try:
            with self._undo:
                self.folder = Path(self._undo.enter_context(tempfile.TemporaryDirectory()))
                self.folder.chmod(0o755)
                trial(self)
        except Exception as error:
            why = _why(error)
            for key in ((name, self._system.NAME) for name in self._names):
                self.failures.setdefault(key, why)

    def start(self, setup):
        pool = self._undo.enter_context(contextlib.closing(self._system(self.folder, setup)))
        pool.start()
        return pool

    def size(self, full, least=1):
        return max(least, round(full * self._fraction))

    def repeats(self, full):
        """A figure of milliseconds is the median of several tries, but for the tiniest sizes."""
        return min(full, self.size(10 * full))

    def take(self, name, measure, who=None):
        if name in self._names:
            key = name, who or self._system.NAME
            try:
                self.figures[key] = measure()
            except Exception as error:
                self.failures[key] = _why(error)


def _why(error):
    if isinstance(error, NotDoneError):
        return str(error)
    traceback.print_exception(error)
    return f"{type(error).__name__}: {error}"


def measure(names, systems, runs, fraction):
    """Yields each row when it is finished. The systems take turns, so a slow spell hits all."""
    for trial, its_rows in TRIALS.items():
        wanted = [name for name in its_rows if name in names]
        figures = {name: defaultdict(list) for name in wanted}
        failures = {name: {} for name in wanted}
        for system in systems * runs:
            left = [n for n in wanted if n in system.ROWS and system.NAME not in failures[n]]
            if not left:
                continue
            run = Run(system, left, fraction)
            run.perform(trial)
            for (name, who), figure in run.figures.items():
                figures[name][who].append(figure)
            for (name, who), why in run.failures.items():
                failures[name][who] = why
        for name in wanted:
            if figures[name] or failures[name]:
                yield rows.summary(rows.ROWS[name], figures[name], failures[name], fraction)
