"""Near misses of resources and attributes, which would leave a job idle for ever."""

from collections.abc import Iterator, Set
from dataclasses import replace
from itertools import islice

from kuntur_classad import Diagnostic, Expr, References
from kuntur_config.attributes import JOB_ATTRIBUTES, MACHINE_ATTRIBUTES, misspelt
from kuntur_config.calls import unknown_functions
from kuntur_config.spelling import near_miss
from kuntur_jobspec.checks.offers import Pool
from kuntur_jobspec.checks.submission import Jobs, Submission
from kuntur_jobspec.commands import PLAIN
from kuntur_jobspec.scalars import read_boolean, words
from kuntur_jobspec.submit import requested_resource

_MAX_EXPRESSIONS = 20
_STANDARD = ("cpus", "memory", "disk", "gpus")
_SYNONYMS = {"mem": "memory", "ram": "memory", "core": "cpus", "cores": "cpus"}

_JOB_ATTRIBUTES = (*JOB_ATTRIBUTES, *(command.attribute for command in PLAIN.values()))
_ALWAYS_KNOWN = frozenset(map(str.lower, (*MACHINE_ATTRIBUTES, *_JOB_ATTRIBUTES)))


def check(submission: Submission, pool: Pool | None) -> Iterator[Diagnostic]:
    yield from _requests(submission, pool)
    yield from check_references(submission, pool)


def _requests(submission: Submission, pool: Pool | None) -> Iterator[Diagnostic]:
    offered = sorted(pool.resources.difference(_STANDARD)) if pool else []
    macros, unused = submission.description.macros, set(submission.file.unused)
    allowed = (macros.copy().value("allow_near_miss") or "false").lower()
    for key, definition in submission.description.definitions().items():
        name = definition.name[3:] if key.startswith("my.") else definition.name
        resource = (requested_resource(name) or "").lower()
        ignored = definition in unused
        if not resource or key in macros.used:
            continue
        known = [*_STANDARD, *offered, *([resource] if pool and pool.most(resource) else [])]
        if resource in known and not ignored:
            continue
        if pool:
            pool.confirm_lack(resource)
        meant = resource if resource in known else _SYNONYMS.get(resource)
        meant = meant or near_miss(resource, known)
        if not meant or read_boolean(allowed) or name.lower() in words(allowed):
            if ignored:
                yield submission.file.explain_unused(definition)
        elif key == f"request_{resource}" and meant == resource:
            yield submission.file.explain_unused(definition)  # it is right, but comes too late
        elif meant == resource and meant not in _STANDARD:
            hint = f"did you mean 'request_{meant}'?"
            yield replace(submission.file.explain_unused(definition), hint=hint)
        else:
            nowhere = "no machine in this pool has" if pool else "Kuntur does not know"
            fault = "is not a command" if ignored else f"asks for a resource that {nowhere}"
            severity = submission.severity("SUBMIT_NEAR_MISS_IS_ERROR")
            hint = f"did you mean request_{meant}?"
            if severity == "error":
                hint += f" If not, add the line 'allow_near_miss = {name}'"
            yield Diagnostic(f"'{name}' {fault}", definition.place, hint, severity)


def check_references(submission: Jobs, pool: Pool | None) -> Iterator[Diagnostic]:
    requested = [name[7:] for name in submission.attributes if name[:7].lower() == "request"]
    known = _ALWAYS_KNOWN.union(map(str.lower, (*submission.attributes, *requested)))
    yield from _words_for_amounts(submission, pool, known)
    jobs = submission.jobs
    for attribute, first in (*jobs.shared.items(), *zip(jobs.columns, jobs.rows[0], strict=True)):
        if first is not None and type(first) is not Expr:
            continue
        for value, job in islice(submission.values(attribute).items(), _MAX_EXPRESSIONS):
            if not isinstance(value, Expr) or not (place := submission.place(attribute, job)):
                continue
            yield from unknown_functions(value, place)
            for name, meant in _near_misses(value.references(), submission, pool, known):
                yield misspelt(name, meant, place)


def _near_misses(
    references: References, submission: Jobs, pool: Pool | None, known: Set[str]
) -> Iterator[tuple[str, str]]:
    """Each with the name that was probably meant."""
    for names, of_machines, of_jobs in (
        (references.target, True, False),
        (references.my, False, True),
        (references.unscoped, True, True),
    ):
        for name in sorted(names - known):
            if pool and pool.has(name):
                continue
            candidates = [*MACHINE_ATTRIBUTES, *(pool.names if pool else ())] if of_machines else []
            candidates += (*_JOB_ATTRIBUTES, *submission.attributes) if of_jobs else ()
            meant = near_miss(name, candidates)
            if pool and (meant or of_machines):
                pool.confirm_lack(name)
            if meant:
                yield name, meant


def _words_for_amounts(
    submission: Jobs, pool: Pool | None, known: Set[str]
) -> Iterator[Diagnostic]:
    """As in `request_memory = lots`. Unless machines are known, it may be one of their names."""
    for resource in _STANDARD:
        for value, job in submission.values(f"Request{resource}").items():
            if not isinstance(value, Expr):
                continue
            word, names = value.text, value.references().unscoped
            if word.lower() in names - known and not (pool and pool.has(word)):
                if pool:
                    pool.confirm_lack(word)
                yield Diagnostic(
                    f"request_{resource} is '{word}', which is no amount and no known attribute",
                    submission.place(f"Request{resource}", job),
                    f"write a number, or $({word}) for a macro, or MY.{word} for an attribute",
                    "error" if pool and pool.machines else "warning",
                )
                break
