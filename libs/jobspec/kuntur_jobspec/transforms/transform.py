"""A transform that has been read, and what comes of applying it."""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from kuntur_classad import AdTable, ClassAd, Diagnostic, Expr, Place, Stored, is_true
from kuntur_classad.regex import Regex
from kuntur_config import Config
from kuntur_config.macros import Definition, Macros
from kuntur_config.references import escape
from kuntur_jobspec.transforms.edits import Edits, Rule

_BUILT_IN = {"islinux": "1", "iswindows": "0"}


@dataclass(frozen=True, slots=True)
class Outcome:
    applied: bool
    """False if the requirements do not hold."""
    ad: ClassAd
    """As it is afterwards. The ad that was given is never changed."""
    changes: Mapping[str, Stored | None]
    """None for an attribute that was deleted."""
    reads: frozenset[str]
    """The lower-case names of all attributes that were looked at, or looked for."""
    patterns: tuple[Regex, ...]
    """That were tried on the ad's names."""
    volatile: bool
    """Whether chance or an attribute with a computed name may have had a say."""
    variables: Mapping[str, Definition]
    """For the next transform of a chain."""
    warnings: tuple[Diagnostic, ...]

    def depends_on(self, names: Iterable[str]) -> bool:
        """Whether an ad that differs only in these attributes might have got other changes."""
        return self.volatile or any(
            name.lower() in self.reads or any(pattern.search(name) for pattern in self.patterns)
            for name in names
        )


@dataclass(frozen=True, slots=True)
class Transform:
    name: str
    place: Place | None
    requirements: Expr | None
    universe: int | None
    """That a route gives to its jobs. Applying the transform does not."""
    settings: Mapping[str, str]
    """Its variables, such as a route's MaxIdleJobs, by lower-case name and expanded."""
    warnings: tuple[Diagnostic, ...]
    config: Config
    rules: Callable[[Macros], Iterator[Rule]]
    route: ClassAd | None = None
    """What a transform in brackets holds besides its rules."""
    volatile: bool = False
    expressions: tuple[tuple[Expr, Place | None], ...] = ()
    """Those that can be read without an ad, for checks."""
    places: Mapping[str, Place | None] = field(default_factory=dict)
    """Of the settings, where that is known to the line."""

    def apply(
        self, ad: ClassAd, *, after: Outcome | None = None, now: float | None = None
    ) -> Outcome:
        """`after` lends its variables, as from a route to the transforms that follow it.

        Raises InputError if the transform stops: at `error :`, or a condition that is none.
        """
        macros = config_macros(self.config)
        macros.ad = ad.copy()
        macros.definitions.update(after.variables if after else {})
        edits = Edits(macros.ad, macros, now)
        applies = self.requirements is None or is_true(
            edits.evaluate(self.requirements, self.route)
        )
        if applies:
            for rule in self.rules(macros):
                edits.carry_out(rule)
            edits.note_macros()
        return Outcome(
            applied=applies,
            ad=edits.ad,
            changes=dict(edits.changes.values()),
            reads=frozenset(edits.reads),
            patterns=tuple(edits.patterns),
            volatile=edits.volatile or (applies and self.volatile),
            variables=macros.definitions,
            warnings=tuple(edits.warnings),
        )

    def apply_to_all(
        self, jobs: AdTable, *, now: float | None = None
    ) -> tuple[AdTable, list[Diagnostic]]:
        """Transform a table of jobs; the rules run once for all jobs that look alike to them.

        Whatever differs from job to job must be a column, ProcId too. Raises as `apply` does.
        """
        now = time.time() if now is None else now
        warnings: dict[Diagnostic, None] = {}
        # For each set of columns that some run depended on: the changes, by those columns' values.
        known: dict[tuple[int, ...], dict[object, Mapping[str, Stored | None]]] = {}
        changes: list[Mapping[str, Stored | None]] = []
        for job, row in enumerate(jobs.rows):
            for indexes, seen in known.items():
                if (change := seen.get(_look(row, indexes))) is not None:
                    break
            else:
                outcome = self.apply(jobs.ad(job), now=now)
                change = outcome.changes
                warnings.update(dict.fromkeys(outcome.warnings))
                indexes = tuple(i for i, c in enumerate(jobs.columns) if outcome.depends_on([c]))
                if not outcome.volatile:
                    known.setdefault(indexes, {})[_look(row, indexes)] = change
                    if not indexes and not job:
                        return _changed(jobs, [change]), list(warnings)
            changes.append(change)
        return _changed(jobs, changes), list(warnings)


def config_macros(config: Config) -> Macros:
    """Empty, but for the knobs behind it. Not the service's environment: that is no job's."""

    def default(key: str) -> str | None:
        if key.startswith("my."):
            return None
        return escape(config.text(key)) or _BUILT_IN.get(key)

    return Macros(environ={}, cwd=Path("/"), defaults=default)


def _look(row: tuple[Stored | None, ...], indexes: tuple[int, ...]) -> object:
    return tuple((row[index], type(row[index])) for index in indexes)


def _changed(jobs: AdTable, changes: list[Mapping[str, Stored | None]]) -> AdTable:
    """`changes` has an entry for each job, or one for all."""
    distinct = {id(change): change for change in changes}
    if not (names := {name.lower(): name for change in distinct.values() for name in change}):
        return jobs
    by_key = {i: {n.lower(): v for n, v in change.items()} for i, change in distinct.items()}
    edits = [by_key[id(change)] for change in changes]
    shared = jobs.shared.copy()
    columns = {
        name.lower(): (name, [row[index] for row in jobs.rows])
        for index, name in enumerate(jobs.columns)
    }
    for key, name in names.items():
        before = columns.pop(key, (name, [shared.pop(key, None)] * len(edits)))[1]
        values = [edit.get(key, old) for edit, old in zip(edits, before, strict=False)]
        if len({(value, type(value)) for value in values}) > 1:
            columns[key] = name, values
        elif values[0] is not None:
            shared[name] = values[0]
    rows = list(zip(*(values for _, values in columns.values()), strict=True)) or [()] * len(jobs)
    return AdTable(shared, tuple(name for name, _ in columns.values()), rows)
