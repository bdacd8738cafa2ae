"""Jobs attribute by attribute, so that a check costs little more for a million than for one."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from typing import Any

from kuntur_bus.pages import value_bytes
from kuntur_classad import AdTable, Expr, Stored
from kuntur_proto.jobs import JobId


def column(jobs: AdTable, name: str) -> list[Stored | None]:
    """A value for each job, or a single one if they share it."""
    for index, heading in enumerate(jobs.columns):
        if heading.lower() == name.lower():
            return [row[index] for row in jobs.rows]
    return [jobs.shared.get(name)]


def columns(jobs: AdTable) -> Iterator[tuple[str, list[Stored | None]]]:
    for index, name in enumerate(jobs.columns):
        yield name, [row[index] for row in jobs.rows]


def expressions(jobs: AdTable) -> Iterator[tuple[str, Expr]]:
    """Each once for each attribute that has it."""
    yield from ((name, value) for name, value in jobs.shared.items() if isinstance(value, Expr))
    for name, values in columns(jobs):
        if Expr in map(type, values):
            yield from ((name, it) for it in dict.fromkeys(values) if isinstance(it, Expr))


def sizes(values: Sequence[Any]) -> Iterator[int]:
    """The `value_bytes` of each."""
    kinds = set(map(type, values))
    if kinds == {int}:
        return itertools.repeat(value_bytes(0), len(values))
    is_ascii = kinds == {str} and all(map(str.isascii, values))
    return map(len if is_ascii else value_bytes, values)


def kinds(jobs: AdTable, names: Set[str]) -> Iterable[int]:
    """The first of each group of jobs that agree in these lower-case attributes."""
    columns = [column(jobs, name) for name in jobs.columns if name.lower() in names]
    if not columns:
        return [0]
    # 1, 1.0 and true are equal to Python, but not to a ClassAd.
    looks = zip(*columns, *(map(type, values) for values in columns), strict=True)
    first: dict[object, int] = {}
    for job, look in enumerate(looks):
        first.setdefault(look, job)
    return first.values()


def reach(jobs: AdTable, names: Iterable[str]) -> set[str]:
    """These lower-case attributes, and all that their expressions may read in any of the jobs."""
    found, pending = set[str](), set(names)
    while pending:
        found.add(name := pending.pop())
        for value in set(column(jobs, name)):
            if isinstance(value, Expr):
                references = value.references()
                if references.dynamic:
                    return found | pending | all_names(jobs)
                pending |= (references.my | references.unscoped) - found
    return found


def all_names(jobs: AdTable) -> set[str]:
    return {name.lower() for name in (*jobs.shared, *jobs.columns)}


def job_id(jobs: AdTable, job: int) -> JobId:
    ad = jobs.ad(job)
    return JobId(ad.integer("ClusterId"), ad.integer("ProcId", job))


def without(jobs: AdTable, names: Iterable[str]) -> AdTable:
    keys, shared = {name.lower() for name in names}, jobs.shared.copy()
    for key in keys:
        if key in shared:
            del shared[key]
    kept = [index for index, name in enumerate(jobs.columns) if name.lower() not in keys]
    if len(kept) == len(jobs.columns):
        return AdTable(shared, jobs.columns, jobs.rows)
    rows = [tuple([row[index] for index in kept]) for row in jobs.rows]
    return AdTable(shared, tuple(jobs.columns[index] for index in kept), rows)


def with_shared(jobs: AdTable, attributes: Mapping[str, Stored]) -> AdTable:
    jobs = without(jobs, attributes)
    jobs.shared.update(attributes)
    return jobs


def with_column(jobs: AdTable, name: str, values: Sequence[Stored | None]) -> AdTable:
    jobs = without(jobs, [name])
    rows = [(*row, value) for row, value in zip(jobs.rows, values, strict=True)]
    return AdTable(jobs.shared, (*jobs.columns, name), rows)
