"""SUBMIT_REQUIREMENT_*: expressions in which MY or SCHEDD is the schedd, and TARGET or JOB the job.

A bare name is the schedd's attribute if it has one, and else the job's.
"""

from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass

from kuntur_classad import AdTable, ClassAd, Expr, Value, is_true
from kuntur_classad.syntax import Name, Node, Select, children
from kuntur_schedd.admission import tables
from kuntur_schedd.admission.wording import Origin, refusal, show

_ALIASES = {"SCHEDD": Expr("MY"), "JOB": Expr("TARGET")}
_MOST_VALUES = 8


@dataclass(frozen=True, slots=True)
class Requirement:
    origin: Origin
    expression: Expr
    reason: Expr | None
    is_warning: bool


def check_requirements(
    requirements: Iterable[Requirement],
    jobs: AdTable,
    schedd: ClassAd,
    at: float,
    edited: Set[str] | None = None,
) -> dict[Origin, str]:
    """A warning for each rule that only warns. Raises RefusedError at the first that refuses.

    An edit answers only to the rules that read what it changes, not to every rule made since.
    """
    scope, warnings = ClassAd(_ALIASES, parent=schedd), {}
    for rule in requirements:
        read = _names_read(rule.expression, jobs)
        if edited is not None and edited.isdisjoint(read):
            continue
        for job in tables.kinds(jobs, read):
            ad = jobs.ad(job)
            value = rule.expression.evaluate(scope, ad, now=at)
            # As in HTCondor, a rule that is neither true nor false refuses, even if it only warns.
            warns = rule.is_warning and isinstance(value, int | float)
            if is_true(value) or (warns and rule.origin in warnings):
                continue
            evidence = _evidence(rule.expression, value, scope, ad, at)
            verdict = f"job {tables.job_id(jobs, job)} does not meet {rule.origin}: {evidence}"
            reason = rule.reason.evaluate(scope, ad, now=at) if rule.reason else None
            words = [reason, verdict] if isinstance(reason, str) and reason else [verdict]
            if not warns:
                raise refusal(*words)
            warnings[rule.origin] = "\n  ".join(words)
    return warnings


def _names_read(expression: Expr, jobs: AdTable) -> set[str]:
    references = expression.references()
    whole_job = any(attribute.text.upper() == "JOB" for attribute in _attributes(expression.tree))
    if references.dynamic or whole_job:
        return tables.all_names(jobs)
    return tables.reach(jobs, references.target | references.unscoped)


def _evidence(expression: Expr, value: Value, scope: ClassAd, job: ClassAd, at: float) -> str:
    attributes = list(dict.fromkeys(_attributes(expression.tree)))[:_MOST_VALUES]
    seen = [f"{a.text} is {show(a.evaluate(scope, job, now=at))}" for a in attributes]
    return f"{show(expression)} is {show(value)}" + (f" ({', '.join(seen)})" if seen else "")


def _attributes(node: Node) -> Iterator[Expr]:
    match node:
        case Name() | Select(Name()):
            yield Expr.from_tree(node)
        case _:
            for child in children(node):
                yield from _attributes(child)
